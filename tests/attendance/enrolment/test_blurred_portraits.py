import cv2
import pytest

import tallycam
from tallycam.attendance.schedule.lessons import add_lesson
from tests.support.databases import only_sqlite

pytestmark = [only_sqlite, pytest.mark.slow]
AT = "2021-03-01T09:00"


@pytest.fixture
def blurred(enrolled, studio, tmp_path, monkeypatch):
    """Enrols e as older versions did, which refused no blur."""
    path = studio.portraits(tmp_path / "blurred", "e") / "e.png"
    cv2.imwrite(str(path), cv2.GaussianBlur(cv2.imread(str(path)), (0, 0), 4))
    with monkeypatch.context() as older:
        older.setattr("tallycam.faces.portrait.Portrait.too_blurred", False)
        tallycam.enroll(path, consent="Form", course="C")
    return enrolled


@pytest.mark.parametrize("where", [{}, {"course": "C", "at": AT}])
def test_a_photo_leaves_them_unmarked_and_says_why(blurred, studio, tmp_path, where):
    result = tallycam.roll(studio.room(tmp_path / "room.jpg", "abc"), **where)
    assert (result.absent, result.by_hand) == (["d"], ["e"])
    assert "portraits are too blurred: e." in result.notices[-1]


def test_a_sharper_portrait_ends_that(blurred, studio, tmp_path):
    tallycam.enroll(studio.portraits(tmp_path / "sharp", "e"), consent="Form", course="C")
    assert tallycam.roll(studio.room(tmp_path / "room.jpg", "abc"), course="C", at=AT).absent == ["d", "e"]


def test_a_kiosk_leaves_them_unmarked(blurred):
    add_lesson("C", AT)
    for person in "abc":
        tallycam.check_in(person, AT, course="C")
    assert [blurred.marks(AT)[person] for person in "de"] == ["absent", "by_hand"]
