import pytest

from tallycam.attendance.people.courses import set_course
from tallycam.attendance.people.places import set_campus
from tallycam.edits import EditConflictError, check_unchanged


@pytest.mark.parametrize("read", [3, 3.0, "3.0"])
def test_a_number_is_unchanged_as_json_or_a_form_gives_it_back(read):
    check_unchanged("lab", {"unlock_s": read}, {"unlock_s": 3.0})
    with pytest.raises(EditConflictError, match=r"-> 5\.0"):
        check_unchanged("lab", {"unlock_s": read}, {"unlock_s": 5.0})


def test_a_course_that_someone_else_has_moved_is_not_moved_again(site):
    for campus in ("north", "south"):
        set_campus(campus, "UTC")
    set_course("C", campus="north", expected={"campus": None})
    with pytest.raises(EditConflictError, match="campus: north"):
        set_course("C", campus="south", expected={"campus": None})
