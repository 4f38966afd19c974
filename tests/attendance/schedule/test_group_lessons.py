import pytest

import tallycam
from tallycam import TallycamError, WouldDuplicateError
from tallycam.attendance.people.groups import delete_group, rename_group
from tallycam.attendance.schedule.lesson_edits import change_lesson
from tallycam.attendance.schedule.lessons import add_lesson, cancel_lesson, list_lessons
from tallycam.attendance.schedule.timetable import add_weekly, change_weekly, list_series
from tests.support.databases import only_sqlite
from tests.support.groups import WEEK_1, WEEK_2, import_groups, lesson_labels, make_labs, statuses, take_by_hand


def calendar(register, **titles):
    events = (
        f"BEGIN:VEVENT\nUID:{uid}\nSUMMARY:{title}\nDTSTART:20210301T090000\nDTEND:20210301T100000\nEND:VEVENT\n"
        for uid, title in titles.items()
    )
    return register.file(f"BEGIN:VCALENDAR\n{''.join(events)}END:VCALENDAR\n", "times.ics")


def test_each_groups_rule_is_changed_alone(register):
    make_labs(register)
    rename_group("C", "lab b", "Lab 2")
    assert add_weekly("C", ["mon"], "09:00", WEEK_1, "2021-03-21", group="Lab 2").unchanged == 3
    add_weekly("C", ["tue"], "09:00", WEEK_1, "2021-03-21", group="Lab A", replace=True)
    rules = {str(series): series.number for series in list_series("C")}
    change_weekly("C", rules["Mon at 09:00 (Lab 2)"], starts="10:00", skip=[WEEK_2])
    assert lesson_labels()[:3] == ["03-01 10:00 (Lab 2)", "03-02 09:00 (Lab A)", "03-09 09:00 (Lab A)"]
    with pytest.raises(TallycamError, match="has lessons"):
        delete_group("C", "Lab A")


@only_sqlite
def test_a_rule_whose_group_was_forgotten_is_corrected(register):
    import_groups(register, a="Lab A", b="Lab B")
    rule = ("C", ["mon"], "09:00", WEEK_1, WEEK_2)
    add_weekly(*rule)
    tallycam.mark("C", WEEK_2, "excused", "b")
    with pytest.raises(WouldDuplicateError):
        add_weekly(*rule, group="Lab A")
    add_weekly(*rule, group="Lab A", correct=True)
    assert lesson_labels() == ["03-01 09:00 (Lab A)", "03-08 09:00 (Lab A)"]
    assert register.grid()["b"] == ""
    with pytest.raises(TallycamError, match="no group 'Lab Z'"):
        add_weekly(*rule, group="Lab Z")


@only_sqlite
def test_a_calendars_events_name_their_groups(register):
    import_groups(register, a="Lab A", b="Lab B", c="1")
    tallycam.import_timetable(calendar(register, x="C lab a", y="C (Lab B) week 1"))
    assert lesson_labels() == ["03-01 09:00 (Lab A)", "03-01 09:00 (Lab B)"]
    assert len(tallycam.import_timetable(calendar(register, x="C Group 1", y="C (Lab B) week 1")).changed) == 1
    assert lesson_labels() == ["03-01 09:00 (1)", "03-01 09:00 (Lab B)"]


@only_sqlite
def test_a_calendar_for_one_group_keeps_it(register):
    import_groups(register, a="Lab A", b="Lab B")
    tallycam.import_timetable(file := calendar(register, x="Practical"), course="C", group="Lab A")
    assert tallycam.import_timetable(file, course="C").unchanged == 1
    tallycam.import_timetable(file, course="C", group="Lab B")
    assert lesson_labels() == ["03-01 09:00 (Lab A)", "03-01 09:00 (Lab B)"]


@only_sqlite
def test_a_time_at_which_two_groups_meet_is_never_guessed(register):
    make_labs(register)
    for at in (WEEK_1, f"{WEEK_1}T08:50", f"{WEEK_1}T09:00", f"{WEEK_1}T09:40", f"{WEEK_1}T10:35"):
        with pytest.raises(TallycamError, match=r"Lab A.*Lab B"):
            tallycam.mark("C", at, "absent", rest=True)
        assert tallycam.mark("C", at, "present", "c").lesson.group == "Lab B"
    cancel_lesson("C", WEEK_2, group="Lab B")
    assert [lesson.group for lesson in list_lessons() if lesson.cancelled] == ["Lab B"]
    with pytest.raises(TallycamError, match="already is a lesson"):
        add_lesson("C", f"{WEEK_1}T09:00", group="Lab A")


def test_giving_a_marked_lesson_to_a_group_takes_back_the_others_absences(register):
    import_groups(register, a="Lab A", b="Lab A", c="Lab B")
    add_lesson("C", f"{WEEK_1}T09:00")
    take_by_hand(WEEK_1, None, "a")
    change_lesson("C", WEEK_1, new_group="Lab A")
    assert register.grid() == {"a": "P", "b": "A", "c": "."}
    change_lesson("C", WEEK_1, new_group="")
    assert statuses(WEEK_1, None) == {"a": "present", "b": "absent", "c": "absent"}
