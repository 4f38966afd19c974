import pytest

import tallycam
from tallycam.attendance.people.merge_preview import preview_merge


@pytest.mark.slow
def test_two_faces_in_one_photo_are_a_warning_against_a_merge(enrolled, studio, tmp_path):
    assert preview_merge("a", "b").warnings == []
    tallycam.roll(studio.room(tmp_path / "room.jpg", "abc", "2026-03-02T09:00"), course="C")
    assert preview_merge("a", "b").warnings == ["One roll call has seen them both, as two different faces."]
    assert preview_merge("a", "d").warnings == []
