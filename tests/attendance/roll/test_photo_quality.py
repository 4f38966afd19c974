import json

import cv2
import numpy as np
import pytest

import tallycam
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.absence import AbsenceDoubt
from tallycam.store.site import Site
from tests.support import bad_photos, people
from tests.support.accuracy.absences import (
    TUNING_CLASSES,
    Looks,
    fairface_rooms,
    quality_if_recognised,
    seated,
    tally_photos,
)
from tests.support.accuracy.roll_calls import Product
from tests.support.datasets import classes
from tests.support.skips import skip_without_data

pytestmark = pytest.mark.slow


def test_bad_photos_make_almost_nobody_absent_and_good_ones_settle_most_absences(data, need, site):
    """On classes that no limit was set on."""
    need("yunet", "sface")
    rooms = classes()[TUNING_CLASSES:][:3]
    product = Product(rooms, site)
    mildest = {kind: ways[:1] for kind, ways in bad_photos.KINDS.items()}
    tallies = tally_photos(product, Looks(product.methods), rooms, mildest)
    good = tallies.pop("good")["30 of 40, first lesson"]
    assert good.settled >= 0.7 * good.absent
    for kind, by_roster in tallies.items():
        assert all(tally.false_absences <= 0.012 * tally.present for tally in by_roster.values()), kind


@pytest.mark.parametrize("wall", [60, 250])
def test_dark_skin_is_not_taken_for_poor_light(data, need, wall):
    need("yunet", "sface")
    if not (data.parent / "varied/fairface").is_dir():
        skip_without_data("FairFace")
    methods, files = FaceModels.load(Site(), None, None, "CPU"), dict(fairface_rooms(1))["Black"]
    room = seated(files, wall)
    assert quality_if_recognised(methods, room)[0].faults == ()
    assert quality_if_recognised(methods, room // 4)[0].faults == (AbsenceDoubt.DIM,)


def test_the_command_says_what_is_wrong_and_a_retake_finishes_the_register(need, command, tmp_path):
    need("yunet", "sface")
    people.enroll_named(tmp_path, {"ada": 0, "bo": 1, "cy": 2, "di": 3}, course="C")
    room = people.row(0, 1, 2)

    def roll(pixels, time):
        photo = people.saved(pixels, tmp_path / f"{time[-2:]}.png")
        return json.loads(command("roll", photo, "--course", "C", "--at", f"2021-03-01T{time}", "--json").out)

    for minute, (pixels, cause) in enumerate(
        [(cv2.blur(room, (17, 1)), "blurred"), (room // 4, "too dark"), (room[:, 62:], "edge of the photo")]
    ):
        result = roll(np.ascontiguousarray(pixels), f"09:0{minute}")
        assert result["absent"] == [] and "di" in result["by_hand"] and cause in result["notices"][-1]
    result = roll(room, "09:08")
    assert (result["late"], result["absent"], result["notices"]) == ([], ["di"], [])
    assert "3 faces seen" in tallycam.sheet("C", "2021-03-01").marks["di"].evidence


def test_a_sharp_photo_makes_up_for_a_blurred_one_given_with_it(need, tmp_path):
    need("yunet", "sface")
    people.enroll_named(tmp_path, {"ada": 0, "bo": 1, "cy": 2})
    sharp = people.row(0, 1)
    files = [people.saved(cv2.blur(sharp, (17, 1)), tmp_path / "1.png"), people.saved(sharp, tmp_path / "2.png")]
    assert (tallycam.roll(files[0]).absent, tallycam.roll(files).absent) == ([], ["cy"])
