"""Faults that users of similar tools report, through the whole pipeline."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

import tallycam
from tallycam.media.frame import rescale
from tallycam.media.photo import read_photo
from tallycam.output.pictures import GREEN
from tests.support import people
from tests.support.people import enroll, enroll_named, face, filmed, portrait, row, saved, scene

ROSTER = {"ada": 0, "ben": 1, "cy": 5}
STRANGER = 9


@pytest.fixture(scope="module")
def enrolled_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("enrolled")
    enroll_named(folder, ROSTER, site=folder / "site", course="maths")
    return folder / "site"


@pytest.fixture
def roll(enrolled_once, site, tmp_path):
    """Takes the roll of a picture or of files, at a site where `ROSTER` is enrolled."""
    shutil.copytree(enrolled_once, site)

    def take(media, **options):
        return tallycam.roll(saved(media, tmp_path / "room.png") if isinstance(media, np.ndarray) else media, **options)

    return take


def marks(result):
    return result.present, result.review, result.absent, result.unknown_faces


def test_the_crew_photo(need, command):
    _, _, photo, *portraits = need("yunet", "sface", "crew-photo", "crew-portraits")
    command("enroll", *portraits, "--consent", "Public sample")
    result = json.loads(command("roll", photo, "--json").out)
    expected = {"present": people.CREW_PRESENT, "review": [], "absent": people.CREW_ABSENT, "unknown_faces": 1}
    assert {key: result[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("kind", "turns", "orientation"),
    [("JPEG", 1, 6), ("HEIF", 3, 8), ("WEBP", 2, 3), ("JPEG", 1, 1), ("JPEG", 2, 1), ("JPEG", 3, 1)],
)
def test_a_turned_photo_with_or_without_a_tag_gives_the_same_people_and_boxes(roll, tmp_path, kind, turns, orientation):
    path, tags = tmp_path / "Zoë의 수업.jpg", Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.rot90(row(0, STRANGER), turns)).save(path, kind, exif=tags.tobytes(), quality=90)
    result = roll(path, out=tmp_path / "named.png")
    assert marks(result) == (["ada"], [], [], 1) and result.by_hand == ["ben", "cy"]
    picture = read_photo(tmp_path / "named.png").frame.pixels
    left, top, width, height = cv2.boundingRect((picture == GREEN).all(axis=2).astype(np.uint8))
    assert (
        picture.shape == (220, 400, 3) and 40 < left < 85 < 115 < left + width < 160 and top < 90 < 140 < top + height
    )


def test_a_face_that_fills_the_photo(roll):
    assert roll(face(1, shot=1, scale=11)).present == ["ben"]


@pytest.mark.slow
def test_a_48_megapixel_photo_with_near_and_far_faces(roll, tmp_path):
    pixels = scene(8000, 6000, (face(0, 1, scale=20), 2000, 3000), (face(1, 1, scale=1.5), 7000, 500))
    assert marks(roll(saved(pixels, tmp_path / "large.jpg"))) == (["ada", "ben"], [], ["cy"], 0)


def test_nobody_is_marked_for_a_stranger_or_someone_from_another_course(roll, tmp_path):
    enroll_named(tmp_path, {"dee": 2}, course="art")
    assert marks(roll(row(2, STRANGER), course="maths")) == ([], [], [], 2)


def test_twins_go_to_review(roll, tmp_path):
    twin = saved(portrait(0, shot=2), tmp_path / "ava.png")
    with pytest.raises(tallycam.TallycamError, match="already enrolled as ada"):
        enroll(twin)
    enroll(twin, twins=True)
    assert marks(roll(row(0, 1))) == (["ben"], ["ada", "ava"], [], 0)


def test_a_poster_of_someone_takes_no_second_name_and_everyone_else_is_marked(roll):
    poster = cv2.copyMakeBorder(face(0, shot=2, scale=2), 12, 12, 12, 12, cv2.BORDER_CONSTANT, value=(255,) * 3)
    room = scene(700, 500, (poster, 350, 130), (row(0, 1, 5), 350, 380))
    assert marks(roll(room)) == (["ada", "ben", "cy"], [], [], 1)


def test_a_match_never_becomes_a_template(roll):
    blurred = cv2.GaussianBlur(row(0, 1), None, 2)
    before = roll(blurred).scores
    roll(blurred, course="maths")
    assert before and roll(blurred).scores == before


def test_each_unusable_portrait_gets_a_message_and_the_others_go_in(tmp_path, command):
    files = {"ada/1": portrait(0), "ada/2": portrait(0, 1), "ben": portrait(1), "double": portrait(1, 1)}
    for name, pixels in (files | {"pair": row(2, 2), "wall": scene(99, 99)}).items():
        saved(pixels, tmp_path / "in" / f"{name}.jpg")
    filmed([portrait(5)] * 8, tmp_path / "in/cy.mp4")
    (tmp_path / "in/empty.jpg").touch()
    options = [f"--{option}={name}" for option, name in people.best_methods().items()]
    printed = command("enroll", tmp_path / "in", "--consent", "Public sample", "--json", *options)
    assert json.loads(printed.out)["enrolled"] == ["ada", "ben", "cy"]
    causes = {"double": "this face is already", "pair": "shows two", "wall": "shows no face", "empty": "is empty"}
    assert all(f"{name}.jpg: {cause}" in printed.err for name, cause in causes.items())


def test_a_face_too_small_to_read_is_reported(need, roll):
    crew = read_photo(need("yunet", "crew-photo")[1]).frame.pixels
    result = roll(scene(500, 220, (face(0, 1), 100, 110), (rescale(crew, 150 / crew.shape[1]), 350, 110)))
    assert (result.present, result.unknown_faces) == (["ada"], 0) and result.unreadable_faces >= 4


def test_several_photos_are_pooled_and_a_stranger_counted_once(roll, tmp_path):
    photos = saved(row(0, STRANGER), tmp_path / "left.png"), saved(row(STRANGER, 1, shot=2), tmp_path / "right.png")
    assert marks(roll(photos)) == (["ada", "ben"], [], ["cy"], 1)


def test_a_sweep_there_and_back_finds_more_than_any_frame_holds(roll, tmp_path):
    room, lefts = row(STRANGER, 0, 1), [*range(0, 400, 16), *range(400, 0, -16)]
    clip = filmed((room[:, left : left + 200].copy() for left in lefts), tmp_path / "sweep.mp4")
    assert marks(roll(clip)) == (["ada", "ben"], [], ["cy"], 1)


def test_a_cut_to_someone_else_in_the_same_place_is_two_people(roll, tmp_path):
    clip = filmed([portrait(0, 1)] * 12 + [portrait(1, 1)] * 12, tmp_path / "cut.mp4")
    assert roll(clip).present == ["ada", "ben"]
