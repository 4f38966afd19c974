import pytest

from tallycam.admin.campus_boxes import list_boxes, set_box
from tests.support.registers import Faces
from tests.support.web import lesson_now, ok


@pytest.mark.slow
def test_a_box_gets_a_roster_only_for_a_room_that_a_camera_of_its_watches(school):
    Faces().enrol("ab", purpose="both")
    lesson_now("C", "A1")
    lesson_now("D", "B2")
    box = school(set_box("north", ["A1"], door_people=["a"], add=True))

    def lent(*watched):
        contents = ok(box.post("/api/box/lease", json={"digest": "", "watched": watched, "set_aside": 2}))["contents"]
        return "".join(row["code"] for row in contents["rows"]["people"]), len(contents["templates"])

    assert lent() == lent(["B2", None]) == ("a", 1)
    assert lent(["a1", None]) == lent(["A 1", None]) == ("abc", 2)
    assert list_boxes()[0].set_aside == 2
