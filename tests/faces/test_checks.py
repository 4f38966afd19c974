import json
from collections import Counter

import numpy as np
import pytest

import tallycam
from tallycam.media.frame import resize
from tallycam.media.photo import read_photo
from tests.support import people


@pytest.fixture
def passive(need):
    need("yunet", "minifasnet")


@pytest.mark.parametrize(("other", "same", "words"), [((0, 1), True, "The same person"), ((5, 0), False, "Different")])
def test_verify(command, tmp_path, site, other, same, words):
    photos = [people.saved(people.portrait(*who), tmp_path / f"{who}.png") for who in ((0, 0), other)]
    options = [f"--{option}={name}" for option, name in people.best_methods().items()]
    assert command("verify", *photos, *options).out.startswith(words)
    assert json.loads(command("verify", *photos[::-1], *options, "--json").out)["same"] is same
    assert not site.exists()


def test_verify_names_the_photo_without_a_face(tmp_path):
    photos = (
        people.saved(people.portrait(0), tmp_path / "a.png"),
        people.saved(people.scene(99, 99), tmp_path / "b.png"),
    )
    with pytest.raises(tallycam.FileError, match=r"b\.png: shows no face"):
        tallycam.verify(*photos, **people.best_methods())


def test_liveness_tells_a_real_face_from_a_print_and_a_screen(passive, data, command):
    files = [data / f"spoof/minivision/{name}.jpg" for name in ("T1", "F1", "F2")]
    verdicts = json.loads(command("liveness", *files, "--json").out)
    assert [(verdict["file"], verdict["live"]) for verdict in verdicts] == list(
        zip(map(str, files), [True, False, False], strict=True)
    )


def test_liveness_says_why_it_cannot_tell(passive, tmp_path):
    people.saved(people.portrait(0), tmp_path / "1-grey.png")
    people.saved(people.scene(99, 99), tmp_path / "2-wall.png")
    (tmp_path / "3-empty.png").touch()
    for result, cause in zip(tallycam.liveness(tmp_path), ("without colour", "no face", "is empty"), strict=True):
        assert result.live is None and cause in result.reason


@pytest.mark.slow
def test_passive_rates(passive, data):
    real, prints = (
        Counter(liveness.live for liveness in tallycam.liveness(data / "spoof" / kind)) for kind in ("real", "print")
    )
    assert prints[True] <= 0.02 * prints.total() and prints[False] >= 0.9 * prints.total()
    assert real[True] >= 0.95 * real.total()
    assert all(liveness.live is not False for liveness in tallycam.liveness(data / "face-clips"))


def test_a_print_in_the_room_goes_to_review_only_with_liveness_and_the_others_are_marked(
    passive, need, data, tmp_path, command
):
    need("sface")
    files = {"held-up": min((data / "spoof/print").iterdir()), "real": data / "spoof/minivision/T1.jpg"}
    parts = [read_photo(file).frame.pixels for file in files.values()]
    people.enroll([people.saved(pixels, tmp_path / f"{name}.png") for name, pixels in zip(files, parts, strict=True)])
    side_by_side = np.hstack([resize(pixels, pixels.shape[1] * 480 // len(pixels), 480) for pixels in parts])
    room = people.saved(side_by_side, tmp_path / "room.png")
    plain, checked = (json.loads(command("roll", room, "--json", *more).out) for more in ([], ["--liveness"]))
    assert (plain["present"], plain["liveness"]) == (["held-up", "real"], "not checked")
    assert (checked["present"], checked["review"], checked["suspects"]) == (["real"], ["held-up"], ["held-up"])
