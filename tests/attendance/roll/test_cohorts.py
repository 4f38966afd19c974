"""The stranger rates that the manual states, on people whom nothing was fitted on."""

from collections import Counter

import cv2
import numpy as np
import pytest

import tallycam
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.roll.identify import FaceIdentifier
from tallycam.faces.grouping import group_faces
from tallycam.faces.methods import RECOGNISERS
from tallycam.media.photo import read_photo
from tallycam.store.site import Site
from tallycam.store.templates import load_gallery
from tests.support import face_sets
from tests.support.accuracy.cohorts import USES, Cohort, counts, fairface_cohorts, measure
from tests.support.datasets import classes
from tests.support.people import enroll, saved
from tests.support.skips import skip_without_data

pytestmark = pytest.mark.slow
STATED = {"Roll call": 0.0025, "Roster of 3": 0.0025, "Kiosk": 1e-3, "Door": 1e-3, "One pair": 1e-4}
CHILDREN = "Children, 3 to 9"


@pytest.fixture(autouse=True)
def varied(data, need):
    need("yunet", "sface")
    if not face_sets.varied_folder().is_dir():
        skip_without_data("the folder `varied` beside TALLYCAM_TEST_DATA")


@pytest.fixture
def recogniser():
    return RECOGNISERS.make("sface", "CPU")


def children():
    return dict(face_sets.templates("fairface", "sface").by("cohort"))[CHILDREN]


def test_strangers_of_one_cohort_pass_no_more_often_than_is_stated(recogniser):
    totals = {use: Counter() for use in STATED}
    for cohort in fairface_cohorts("sface"):
        people = len(cohort.portraits)
        for use, tally in measure(recogniser, cohort).items():
            totals[use] += tally
            # In so small a cohort, one pair of lookalikes is already above the stated rate.
            one_pair = 2 * (USES[use].people if use in USES else 1) / (people * (people - 1))
            assert tally["named"] / tally["strangers"] <= 3 * STATED[use] + one_pair, (cohort.name, use)
            assert tally["missed"] <= 0.04 * tally["members"], (cohort.name, use)
    for use, tally in totals.items():
        assert tally["named"] <= STATED[use] * tally["strangers"], use


def test_studio_photos_at_40_pixels(recogniser):
    london = Cohort("", *(face_sets.templates(f"london-{face}", "sface") for face in ("neutral", "smiling")))
    tally = counts(recogniser, london, USES["Roll call"])
    assert tally["named"] <= 0.005 * tally["strangers"] and tally["missed"] <= 0.02 * tally["members"]


def test_a_room_of_other_children_marks_nobody(site, tmp_path):
    paths = list(children().column("path"))
    enrolled = enroll(paths[:40], site=site)
    assert len(enrolled.enrolled) >= 38 and not any("much like" in " ".join(a) for a in enrolled.advice.values())
    seated = [(pixels, face_sets.main_view(pixels)) for pixels in (read_photo(p).frame.pixels for p in paths[40:70])]
    roll = tallycam.roll(saved(face_sets.room_of(seated, [60] * 30), tmp_path / "room.png"), site=site)
    assert roll.unknown_faces >= 20 and roll.present == [] and len(roll.review) <= 1


def test_different_children_are_not_grouped_as_one(recogniser):
    faces = list(children().near[:, None])
    assert len(set(group_faces(faces, np.arange(len(faces)), recogniser))) >= 0.95 * len(faces)


@pytest.mark.parametrize("sigma_px", [3.5, 6])
def test_blurred_portraits_name_no_strangers(site, tmp_path, sigma_px):
    own, *others = classes()[:7]
    for path in own.portraits.iterdir():
        saved(cv2.GaussianBlur(read_photo(path).frame.pixels, (0, 0), sigma_px), tmp_path / "blurred" / path.name)
    sharp = next(others[-1].portraits.iterdir())
    refused = enroll([tmp_path / "blurred", sharp], site=site).refused
    assert sum("too blurred" in error.reason for error in refused) >= 36
    assert not any(tallycam.roll(room.room, site=site).present for room in others[:5])


def test_clear_faces_that_fit_nobody_raise_few_reviews(site, data):
    enroll(classes()[0].portraits, site=site)
    opened, faces, reviews = Site(site), 0, 0
    methods = FaceModels.load(opened, None, None, "CPU")
    with opened.reading() as db:
        gallery = load_gallery(db, opened.vault)
    for path in sorted(data.glob("wider/**/*.jpg")):
        call = FaceIdentifier(methods)
        if call.add_source(read_photo(path)).boxes:
            decision = call.identify(gallery)
            faces, reviews = faces + len(decision.faces), reviews + len(decision.roll.review)
    assert faces > 400 and reviews < 0.05 * faces
