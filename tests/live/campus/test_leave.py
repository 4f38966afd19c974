import tallycam
from tallycam.attendance.marks.leave import give_leave, take_back_leave
from tallycam.attendance.schedule.closures import close_campus, reopen_campus
from tallycam.attendance.schedule.lessons import list_lessons


def test_a_box_learns_of_leave_but_not_why(campus):
    day = campus.lesson.day
    [leave] = give_leave("bo", day, day, reason="Chickenpox")
    give_leave("zed", day, day)
    give_leave("cy", "2090-01-01", "2090-01-02")
    [leased] = campus.lease("").contents.rows["leaves"]
    assert leased.keys() == {"id", "person_id", "course_id", "first_day", "last_day"}
    campus.renew()
    campus.see(ada="present", bo="absent", cy="present", di="present")
    campus.deliver()
    for site in (campus.replica.site, campus.site):
        assert tallycam.sheet("C", day, site=site).having("excused") == ["bo"]
    take_back_leave(leave.number)
    assert not campus.lease("").contents.rows["leaves"]


def test_a_box_drops_the_lessons_of_a_closure(campus):
    number = close_campus(None, campus.lesson.day).closure.number
    campus.renew()
    assert not list_lessons(site=campus.replica.site)
    reopen_campus(number)
    campus.renew()
    assert len(list_lessons(site=campus.replica.site)) == 1
