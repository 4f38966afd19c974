"""A course with two lab groups that meet on Mondays."""

import tallycam
from tallycam.attendance.schedule.lessons import list_lessons
from tallycam.attendance.schedule.timetable import add_weekly

WEEK_1, WEEK_2, WEEK_3 = "2021-03-01", "2021-03-08", "2021-03-15"


def import_groups(register, **groups):
    """`import_groups(register, a="Lab A")` imports course C's roster."""
    rows = (f'{person},"{cell}"' for person, cell in groups.items())
    return tallycam.import_roster(register.file("\n".join(["id,Group", *rows])), course="C")


def make_labs(register, lab_b_day="mon", **options):
    """Lab A has a and b, and Lab B has c and d. Both meet at 09:00 for three weeks."""
    import_groups(register, a="Lab A", b="Lab A", c="Lab B", d="Lab B")
    for group, day in {"Lab A": "mon", "Lab B": lab_b_day}.items():
        add_weekly("C", [day], "09:00", WEEK_1, "2021-03-21", group=group, **options)


def lesson_labels(course="C"):
    return [lesson.label[5:] for lesson in list_lessons(course)]


def statuses(day, group):
    return {code: mark.status for code, mark in tallycam.sheet("C", day, group=group).marks.items()}


def take_by_hand(day, group, present):
    tallycam.mark("C", day, "present", list(present), group=group)
    tallycam.mark("C", day, "absent", rest=True, group=group)
