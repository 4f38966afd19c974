import shutil
from datetime import timedelta

import av
import numpy as np
import pytest
from PIL import Image

import tallycam
from tallycam import TallycamError
from tallycam.attendance.marks.review import read_evidence, settle_reviews
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.lookup import Person
from tallycam.attendance.reports.lists import review_list
from tallycam.attendance.roll.annotate import caption_faces
from tallycam.attendance.roll.class_photos import enroll_stranger, read_class_photos, write_class_photos
from tallycam.attendance.schedule.lessons import list_lessons
from tallycam.store.site import Site
from tests.support.databases import only_sqlite

AT = "2021-03-01T09:00"


@only_sqlite
def test_only_the_lessons_roster_is_matched(enrolled, studio, tmp_path, stored):
    tallycam.enroll(studio.portraits(tmp_path / "other", "e"), consent="Form", course="D")
    result = tallycam.roll(studio.room(tmp_path / "room.jpg", "abe"), course="C", at=AT)
    assert (result.present, result.absent, result.unknown_faces) == (["a", "b"], ["c", "d"], 1)
    mark = tallycam.sheet("C", AT).marks["a"]
    assert mark.score > 3 and mark.seen_at.hour == 9 and read_evidence([mark])[0].crop.startswith(b"\xff\xd8")
    assert (len(stored("crops")), stored("photos")) == (2, [])  # nothing of the stranger


@only_sqlite
def test_nothing_is_recorded_without_a_course_or_without_a_time(enrolled, studio, tmp_path):
    assert tallycam.roll(studio.room(tmp_path / "dated.jpg", "a", AT)).present == ["a"]
    result = tallycam.roll(studio.room(tmp_path / "undated.jpg", "a"), course="C")
    assert (result.present, result.lesson) == (["a"], None) and "--at" in result.notices[0]
    assert list_lessons() == []


@only_sqlite
def test_the_time_comes_from_the_photo(enrolled, studio, tmp_path):
    tallycam.roll(studio.room(tmp_path / "1.jpg", "ad", AT), course="C")
    assert tallycam.roll(studio.room(tmp_path / "2.jpg", "b", "2021-03-01T09:25"), course="C", at=AT).late == ["b"]
    old = studio.room(tmp_path / "3.jpg", "c", "2020-11-02T09:00")
    with pytest.raises(TallycamError, match="one lesson's roll at a time"):
        tallycam.roll([old, tmp_path / "1.jpg"], course="C")
    assert "outside this lesson" in tallycam.roll(old, course="C", at="2021-03-08T09:00").notices[0]


@only_sqlite
def test_thirty_seconds_in_view_and_the_same_file_again(enrolled, studio, tmp_path, stored):
    with av.open(tmp_path / "clip.mp4", "w") as clip:
        stream = clip.add_stream("mpeg4", rate=1, width=800, height=200, bit_rate=2_000_000, pix_fmt="yuv420p")
        for people in ["b"] * 4 + ["ba"] * 30:
            pixels = np.asarray(Image.open(studio.room(tmp_path / "frame.jpg", people)).convert("RGB"))
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        clip.mux(stream.encode())
    first = tallycam.roll(tmp_path / "clip.mp4", course="C", at=AT)
    before = tallycam.sheet("C", AT)
    assert timedelta(seconds=4) <= before.marks["a"].seen_at - before.lesson.starts_at < timedelta(seconds=8)
    again = tallycam.roll(shutil.copy(tmp_path / "clip.mp4", tmp_path / "copy.mp4"), course="C", at="2021-03-01T09:30")
    assert again.roll_call == first.roll_call and tallycam.sheet("C", AT) == before and len(stored("roll_calls")) == 1


@only_sqlite
def test_media_used_for_another_lesson_draws_a_warning(enrolled, studio, tmp_path):
    photo = studio.room(tmp_path / "room.jpg", "a")
    tallycam.roll(photo, course="C", at=AT)
    assert (
        "already used for C at 2021-03-01 09:00" in tallycam.roll(photo, course="C", at="2021-03-08T09:00").notices[0]
    )


@only_sqlite
def test_those_whom_the_camera_cannot_mark_are_never_absent(enrolled, studio, tmp_path):
    enrolled.course("abcdef")
    tallycam.enroll(studio.portraits(tmp_path / "portraits", "f"), consent="Form")
    set_person("b", by_hand="veil")
    tallycam.withdraw_consent("c")
    result = tallycam.roll(studio.room(tmp_path / "room.jpg", "acf"), course="C", at=AT)
    assert (result.present, result.absent, result.by_hand) == (["a", "f"], ["d"], ["b", "c", "e"])


@only_sqlite
def test_a_roster_first_and_portraits_later(register, studio, tmp_path):
    register.course("abc")
    photo = studio.room(tmp_path / "room.jpg", "ac")
    assert tallycam.roll(photo, course="C", at=AT).by_hand == ["a", "b", "c"]
    tallycam.enroll(studio.portraits(tmp_path / "portraits", "abc"), consent="Form")
    tallycam.roll(photo, course="C", at="2021-03-01T09:30")
    assert register.marks(AT) == {"a": "present", "b": "absent", "c": "present"}


def test_names_on_a_picture_are_short_and_readable():
    names = {1: "Zelda Fitzwilliam-Smythe", 2: None, 3: "\U0010fffd", 4: "Zelda " * 8}
    captions = caption_faces([(face, Person(face, f"s{face}", name), face == 1) for face, name in names.items()])
    assert [text for text, _ in captions.values()] == ["Zelda Fitzwilliam-Smythe", "s2?", "s3?", "Zelda " * 5 + "Z.?"]


@pytest.fixture
def twins(enrolled, studio, tmp_path):
    """A roll call with a face in review as a or t, b present, and a stranger."""
    tallycam.enroll(studio.portraits(tmp_path / "twin", "a", "t"), consent="Form", course="C", twins=True)
    result = tallycam.roll(studio.room(tmp_path / "room.jpg", "abh"), course="C", at=AT)
    assert (result.review, result.present) == (["a", "t"], ["b"])
    return result.roll_call


def test_a_class_photo_is_kept_sealed_until_its_reviews_are_settled(twins, stored, database, tmp_path):
    assert b"JFIF" not in database.content()
    assert Image.open(write_class_photos(twins, tmp_path / "named.png")[0]).size == (800, 200)
    assert review_list(pictures=True).as_html().count("data:image/jpeg") == 4
    settle_reviews("a", "present")
    assert len(stored("photos")) == 1
    settle_reviews("t", "absent")
    assert stored("photos") == []


@only_sqlite
def test_pictures_expire_and_marks_stay(twins, stored, days_pass):
    days_pass(7.01)
    Site()
    assert (len(stored("photos")), len(stored("crops"))) == (0, 1)
    days_pass(30.01)
    assert tallycam.sheet("C", AT).marks["b"].score > 3
    assert stored("crops") == []


@only_sqlite
def test_withdrawal_takes_the_class_photo_too(twins, stored):
    tallycam.withdraw_consent("a")
    assert stored("photos") == [] and len(stored("crops")) == 1  # not even as the twin's


@only_sqlite
def test_enrolling_a_stranger_from_the_photo(twins, enrolled, studio, tmp_path):
    kept = read_class_photos(twins)
    (stranger,) = kept.photos[0].boxes.keys() - {face for face, *_ in kept.labels}
    with pytest.raises(TallycamError, match="without consent"):
        enroll_stranger(twins, stranger, "h", consent=" ")
    enroll_stranger(twins, stranger, "h", consent="Form")
    assert enrolled.marks(AT)["h"] == "present"
    assert tallycam.roll(studio.portraits(tmp_path / "later", "h"), course="C", at="2021-03-08T09:00").present == ["h"]
