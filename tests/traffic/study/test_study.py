import csv
import re
from dataclasses import replace

import openpyxl
import pytest

import tallycam
from tallycam.traffic.tracks.merge import MergedTracks
from tests.support.roads import STREET, STREET_LINE, totals

pytestmark = pytest.mark.slow

SCENE = """
name = "<script>alert(1)</script>"
zone = "Europe/Warsaw"
[[lines]]
name = "=HYPERLINK(1) $x$"
points = [[180, 180], [460, 180]]
forward = "south"
backward = "north"
[[lanes]]
name = "kerb"
points = [[195, 0], [255, 0], [255, 360], [195, 360]]
[[zones]]
name = "box"
points = [[190, 100], [450, 100], [450, 260], [190, 260]]
[classes]
motor = ["vehicle", "car"]
"""


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_exports_agree_and_keep_text_as_text(recount, tmp_path):
    scene, study = tmp_path / "scene.toml", tmp_path / "study"
    scene.write_text(SCENE)
    recount(scene=scene, study=study, start="2027-03-01T07:59:55", interval="10s")
    events, intervals = rows(study / "events.csv"), rows(study / "intervals.csv")
    assert len(events) == sum(int(row["motor"]) for row in intervals) == sum(STREET)
    assert all(row["time"].startswith("2027-03-01T0") and row["time"].endswith("+01:00") for row in events)
    assert {row["speed_kmh"] for row in events} == {""}
    assert [row["flags"] for row in intervals[::2]] == ["partial", "", "partial"]
    assert events[0]["line"].startswith("'=")
    assert sum(int(row["entries"]) for row in rows(study / "zones.csv")) == sum(STREET)
    assert all(0 < float(row["occupancy"]) <= 1 for row in rows(study / "zones.csv")[:2])
    kerb = [row for row in events if row["lane"] == "kerb"]
    assert len(kerb) == sum(int(row["total"]) for row in rows(study / "lanes.csv") if row["lane"] == "kerb") > 2
    assert float(kerb[1]["headway_s"]) == pytest.approx(float(kerb[1]["video_s"]) - float(kerb[0]["video_s"]), abs=0.02)

    cell = openpyxl.load_workbook(study / "study.xlsx")["Totals"]["A2"]
    assert (cell.value, cell.data_type) == ("=HYPERLINK(1) $x$", "s")
    page = (study / "report.html").read_text()
    assert "<script" not in page and not re.search(r'(src|href)="(?!data:|#)', page)
    assert len(re.findall(r'<circle[^>]* r="3"', page)) == sum(STREET)

    recount([STREET_LINE], study=study)
    assert not (study / "zones.csv").exists()


def test_corrections_are_logged_and_survive_a_moved_line(recount, command, tracked_site, tmp_path):
    study = tmp_path / "study"
    down = [event for event in recount([STREET_LINE], study=study).events if event.direction == "forward"]

    def correct(*words, **options):
        return command("correct", words[0], study, *words[1:], "--site", tracked_site, "--by", "Ada", **options)

    correct("remove", down[0].id, "--note", "a shadow")
    correct("reclassify", down[1].id, "bus")
    correct("add", "--at", "0:19.5", "--direction", "backward", "--class", "truck")
    assert "has no event 999" in correct("remove", "999", fails=True).err
    assert "no video at" in correct("add", "--at", "99", "--direction", "forward", fails=True).err
    assert "no leg" in correct("movement", down[2].id, "--from", "N", "--to", "S", fails=True).err

    moved = recount(["180,230,460,220"], study=study)
    assert moved.lines[0].forward == {"vehicle": STREET[0] - 2, "bus": 1}
    assert moved.lines[0].backward == {"vehicle": STREET[1], "truck": 1}
    bus = next(event for event in moved.events if event.class_name == "bus")
    assert (
        bus.bottom_centre[0] == pytest.approx(down[1].bottom_centre[0], abs=3) and 0 < bus.time_s - down[1].time_s < 0.6
    )
    figures = [(int(row["total"]), int(row["raw_total"])) for row in rows(study / "totals.csv")]
    assert figures == [(STREET[0] - 1, STREET[0]), (STREET[1] + 1, STREET[1])]
    assert next((row["by"], row["note"]) for row in rows(study / "corrections.csv")) == ("Ada", "a shadow")

    corrections = tallycam.Corrections(study, site=tracked_site)
    corrections.remove("A3")
    assert totals(corrections.undo(1)) == [STREET]
    elsewhere = recount(["0,180,150,180"], study=study)
    assert any("Correction 2 fits nothing" in notice for notice in elsewhere.notices)
    assert len(rows(study / "corrections.csv")) == 5


def test_classes_of_a_detectors_own_are_motor_vehicles(recount, tracked_site, tmp_path, monkeypatch):
    kinds, tracks = ("Van", "<b>auto rickshaw</b>", "total"), MergedTracks.tracks
    monkeypatch.setattr(
        MergedTracks, "tracks", lambda self: (replace(t, class_name=kinds[t.id % 3]) for t in tracks(self))
    )
    scene, study = tmp_path / "scene.toml", tmp_path / "study"
    scene.write_text(SCENE.replace('"vehicle", "car"', '"van", "tram"'))
    count = recount(scene=scene, study=study)
    assert set(count.lines[0].forward) == set(kinds) and all(event.is_motorised for event in count.events)
    assert [notice for notice in count.notices if "never counted" in notice and "'tram'" in notice]
    south = rows(study / "totals.csv")[0]
    assert sum(int(south[name]) for name in ("motor", kinds[1], "total (class)")) == int(south["total"]) == STREET[0]
    assert "<b>auto" not in (study / "report.html").read_text()
    assert "cart" in tallycam.Corrections(study, site=tracked_site).reclassify(1, "Cart").classes


def test_a_folder_with_someone_elses_report_is_left_alone(recount, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(tallycam.FileError, match="would be replaced"):
        recount([STREET_LINE], study=tmp_path)
    with pytest.raises(tallycam.FileError, match="is not a study"):
        tallycam.Corrections(tmp_path).remove(1)
    assert (tmp_path / "report.html").read_text() == "mine"
