import json

import numpy as np
import pytest

CLEAN = "".join(f"{f},-1,{10 + 3.5 * f},{y},40,30,0.9,-1,-1,-1\n" for f in range(1, 21) for y in (10, 90) if f != 9)


def tracked(command, tmp_path, text, **options):
    (tmp_path / "det.txt").write_bytes(text.encode())
    return command(
        "track", "--detections", tmp_path / "det.txt", "--fps", 12.5, "--out", tmp_path / "out.txt", **options
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffframe,id,x,y,w,h,conf\r\n" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " "),
        "".join(sorted(CLEAN.splitlines(True), reverse=True)),
        CLEAN.replace("0.9", "90"),
        CLEAN.replace("0.9", "-1"),
    ],
    ids=["clean", "windows", "semicolons", "spaces", "unsorted", "percent", "no-scores"],
)
def test_detections_as_people_save_them(command, tmp_path, text):
    tracked(command, tmp_path, text)
    rows = np.loadtxt(tmp_path / "out.txt", delimiter=",")
    assert rows[:, :2].tolist() == [[frame, number] for frame in range(1, 21) for number in (1, 2)]
    assert rows[:, 2] == pytest.approx(10 + 3.5 * rows[:, 0], abs=0.5)
    assert (rows[:, 7:] == -1).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "holds no boxes"), (CLEAN + "21,-1,3\n", "line 39 is not"), (CLEAN.replace("13.5", ""), "line 1 is not")],
)
def test_bad_detections_are_named(command, tmp_path, text, message):
    assert message in tracked(command, tmp_path, text, fails=True).err
    assert not (tmp_path / "out.txt").exists()


def test_tracks_are_scored(command, tmp_path):
    def score(rows):
        np.savetxt(tmp_path / "out.txt", rows, "%g", ",")
        return json.loads(command("evaluate", "tracks", tmp_path / "gt.txt", tmp_path / "out.txt", "--json").out)

    truth = np.array([(frame, 1, 3 * frame, 0, 40, 30, 1, 3, 1) for frame in range(1, 21)], float)
    np.savetxt(tmp_path / "gt.txt", truth, "%g", ",")
    assert score(truth)["hota"] == 1
    truth[10:, 1] = 2
    assert score(truth) == {"hota": 0.7071, "deta": 1, "assa": 0.5, "idf1": 0.5, "mota": 0.95, "id_switches": 1}
    assert score(truth[:0])["hota"] == 0
