"""A timetable can be corrected without losing a mark, and follows its campus's time."""

import json
from datetime import date, time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import tallycam
from tallycam import TallycamError
from tallycam.attendance.people.courses import delete_course, set_course
from tallycam.attendance.people.places import set_campus
from tallycam.attendance.policy import change_setting
from tallycam.attendance.schedule.lesson_edits import change_lesson, delete_lesson
from tallycam.attendance.schedule.lessons import add_lesson, cancel_lesson, list_lessons
from tallycam.attendance.schedule.reconcile import WouldDuplicateError
from tallycam.attendance.schedule.timetable import add_weekly, change_weekly, delete_series, list_series
from tallycam.attendance.schedule.weekly_rules import WeeklyRule
from tests.support.calendars import event, text_of
from tests.support.databases import only_sqlite

pytestmark = pytest.mark.slow
MARCH = ("2021-03-01", "2021-03-22")


def labels():
    return [lesson.label[8:] + "x" * lesson.cancelled for lesson in list_lessons("C")]


def starts():
    return [lesson.starts_at.isoformat("T", "minutes")[8:] for lesson in list_lessons("C")]


def import_events(register, *events, top="", **options):
    return tallycam.import_timetable(register.file(text_of(*events, top=top), "term.ics"), course="C", **options)


@only_sqlite
def test_rules_for_alternate_weeks_both_stand(register):
    add_weekly("C", ["mon"], "09:00", *MARCH, every=2, room="A")
    assert not add_weekly("C", ["mon"], "09:00", "2021-03-08", MARCH[1], every=2, room="B").notices
    assert add_weekly("C", ["mon"], "09:00", *MARCH, every=2, room="A", skip=["2021-03-15"]).unchanged == 1
    assert [(lesson.day.day, lesson.room) for lesson in list_lessons()] == [(1, "A"), (8, "B"), (22, "B")]


@only_sqlite
def test_a_rule_with_fewer_weeks_removes_nothing_unasked(register):
    add_weekly("C", ["mon", "thu"], "09:00", *MARCH)
    with pytest.raises(WouldDuplicateError, match="C at 2021-03-08 09:00, C at 2021-03-22 09:00"):
        add_weekly("C", ["mon"], "09:00", *MARCH, every=2)
    assert len(add_weekly("C", ["mon"], "09:00", *MARCH, every=2, correct=True).removed) == 2


def test_a_corrected_time_moves_lessons_and_loses_no_mark(register):
    register.course("a")
    add_weekly("C", ["mon"], "09:00", *MARCH)
    add_weekly("C", ["mon"], "14:00", "2021-03-22", "2021-03-22")
    register.call("2021-03-01T09:00", "a")
    tallycam.mark("C", "2021-03-08", "excused", ["a"])
    cancel_lesson("C", "2021-03-15")
    with pytest.raises(WouldDuplicateError):
        add_weekly("C", ["mon"], "10:00", *MARCH)
    assert "2021-03-01 has marks" in add_weekly("C", ["mon"], "10:00", *MARCH, correct=True).notices[0]
    assert not add_weekly("C", ["mon"], "10:00", *MARCH).added
    assert labels() == ["01 09:00", "08 10:00", "15 10:00x", "22 10:00", "22 14:00"] and register.grid() == {"a": "PE"}


def test_a_rule_is_changed_and_deleted_by_its_number(register, command):
    register.course("a")
    add_weekly("C", ["mon", "thu"], "09:00", *MARCH, room="A", skip=["2021-03-11"])
    register.call("2021-03-01T09:00", "a")
    change_lesson("C", "2021-03-15", starts="2021-03-16T12:00")
    (rule,) = json.loads(command("timetable", "list", "--json").out)["tables"]["Rules"]
    assert (rule["Rule"], rule["Lessons"]) == ("Mon, Thu at 09:00", 6)
    printed = command("timetable", "change", rule["Number"], "--course", "C", "--starts", "11:00", "--to", "2021-03-18")
    assert labels() == ["01 09:00", "04 11:00", "08 11:00", "16 12:00", "18 11:00"] and "by hand" in printed.err
    assert {lesson.room for lesson in list_lessons()} == {"A"}
    command("timetable", "delete", rule["Number"], "--course", "C")
    assert labels() == ["01 09:00"] and register.grid() == {"a": "P"}


@only_sqlite
def test_a_rule_that_an_early_site_stored_can_be_changed(register, database):
    add_weekly("C", ["mon"], "09:00", "2021-03-01", "2021-04-12", every=2, skip=["2021-03-29"])
    database.run("UPDATE lessons SET series = 'weekly monday 09:00'")
    (series,) = list_series()
    assert (series.rule.every, series.rule.skip) == (2, {date(2021, 3, 29)})
    assert len(change_weekly("C", series.number, starts="10:00").changed) == 3


@given(st.frozensets(st.integers(0, 5), min_size=1), st.integers(0, 6), st.integers(1, 3))
def test_a_week_that_has_one_of_a_rules_days_has_them_all(weekdays, offset, every):
    first = date(2021, 3, 1) + timedelta(days=offset)
    days = WeeklyRule(weekdays, time(9), first, date(2021, 5, 30), every=every).dates()
    weeks = [day.isocalendar().week for day in days]
    assert (days[0] - first).days < 7 and sorted(set(weeks)) == list(range(weeks[0], 22, every))
    assert all(weeks.count(week) == len(weekdays) for week in weeks if week != weeks[0])


def test_a_teaching_week_may_begin_on_sunday():
    rule = WeeklyRule(frozenset({6, 1}), time(9), date(2021, 3, 7), date(2021, 3, 31), every=2)
    assert [day.day for day in rule.dates()] == [7, 9, 21, 23]


@only_sqlite
def test_a_calendar_with_new_uids_asks(register):
    import_events(register, event("old", "01T0900", count=4), event("lab", "04T0900", "Lab"))
    assert "are kept" in import_events(register, event("tutorial", "05T0900", "Tutorial", 1)).notices[0]
    with pytest.raises(WouldDuplicateError):
        import_events(register, event("new", "02T1100"))
    planned = import_events(register, event("new", "02T1100"), correct=True, dry_run=True)
    with pytest.raises(tallycam.OutdatedPreviewError):
        import_events(register, event("new", "02T1100"), correct=False, expect=planned.preview)
    import_events(register, event("new", "02T1100"), correct=True, expect=planned.preview)
    assert labels() == ["02 11:00", "04 09:00", "05 09:00", "09 11:00", "11 09:00", "16 11:00", "18 09:00"]
    assert not import_events(register, event("later", "29T0900")).notices
    delete_series("C", list_series()[0].number)
    assert labels() == []


@only_sqlite
@pytest.mark.parametrize("correct", [None, True])
def test_a_feed_that_leaves_out_the_past_asks_nothing_and_removes_nothing(register, correct):
    import_events(register, event("lab", "04T1400", "Lab"))
    feed = [event(day, f"{day}T0900", count=1) for day in ("01", "03", "08", "10")]
    import_events(register, *feed[:3])
    changes = import_events(register, *feed[1:], correct=correct)
    assert (changes.added, changes.removed, changes.earlier) == (["C at 2021-03-10 09:00"], [], [])


@only_sqlite
def test_an_extra_lesson_in_its_own_calendar_needs_no_answer(register):
    import_events(register, event("x", "01T0900"))
    changes = import_events(register, event("extra", "05T1400", count=1))
    assert changes.earlier == ["C at 2021-03-01 09:00"] and len(labels()) == 4


@only_sqlite
def test_an_exam_is_not_the_cancelled_lecture_of_its_day(register):
    import_events(register, event("x", "01T0900"))
    cancel_lesson("C", "2021-03-08")
    import_events(register, event("x", "01T0900") + "\nEXDATE:20210308T090000", event("exam", "08T1400", "Exam", 1))
    assert labels() == ["01 09:00", "08 14:00", "15 09:00"]


def test_a_calendar_does_not_bring_back_a_deleted_lesson(register):
    import_events(register, event("x", "01T0900", count=4))
    delete_lesson("C", "2021-03-08")
    delete_lesson("C", change_lesson("C", "2021-03-15", starts="2021-03-16"))
    assert len(import_events(register, event("x", "01T0900", count=4)).skipped) == 2
    (skipped,) = import_events(register, event("new", "01T0900", count=2), replace=True).skipped
    assert (skipped.what, skipped.reason) == ("C at 2021-03-08 09:00", "the lesson was deleted by hand")
    assert labels() == ["01 09:00"]
    add_lesson("C", "2021-03-08T09:00")
    assert not import_events(register, event("new", "01T0900", count=2)).skipped
    delete_series("C", list_series()[0].number)
    assert len(import_events(register, event("x", "01T0900", count=4)).added) == 4


@only_sqlite
def test_the_command_applies_what_it_showed(register, command, monkeypatch):
    run = ("timetable", "import", register.file(text_of(event("x", "01T0930")), "new.ics"), "--course", "C")
    preview = command(*run, "--dry-run").out.split()[-1].rstrip(".")
    add_weekly("C", ["mon"], "09:00", "2021-03-01", "2021-03-08")
    assert "no longer" in command(*run, "--keep", "--expect", preview, fails=True).err

    def meanwhile(question):
        return add_weekly("C", ["mon"], "09:00", "2021-03-15", "2021-03-15")

    monkeypatch.setattr("tallycam.cli.commands.timetable.is_interactive", lambda: True)
    monkeypatch.setattr("tallycam.cli.commands.timetable.confirm", meanwhile)
    assert "no longer" in command(*run, fails=True).err
    assert labels() == ["01 09:00", "08 09:00", "15 09:00"]
    command(*run, "--correct", "--expect", command(*run, "--correct", "--dry-run").out.split()[-1].rstrip("."))
    assert labels() == ["01 09:30", "08 09:30", "15 09:30"]


@only_sqlite
def test_a_message_about_one_lesson_leaves_the_others(register):
    import_events(register, event("x", "01T0900"))
    second = "UID:x\nSUMMARY:Lecture\nRECURRENCE-ID:20210308T090000\nDTSTART:20210308T090000\nDURATION:PT1H"
    import_events(register, second, top="METHOD:CANCEL\n")
    assert labels() == ["01 09:00", "08 09:00x", "15 09:00"]


def test_marks_are_never_deleted_unasked(register, stored):
    register.course("ab")
    add_weekly("C", ["mon"], "09:00", "2021-03-01", "2021-03-08")
    register.call("2021-03-01T09:00", "a")
    for refused, cause in (
        (lambda: delete_lesson("C", "2021-03-01"), "Cancel it instead"),
        (lambda: change_lesson("C", "2021-03-01", starts="2021-03-02"), "only within its day"),
        (lambda: change_lesson("C", "2021-03-08", starts="2021-03-01"), "already is a lesson"),
        (lambda: delete_course("C"), "2 students, 2 lessons and 2 marks"),
        (lambda: delete_course("C", with_marks=1), "pass with_marks=2"),
        (lambda: set_course("c", add=True, title="Other"), "already is a course C"),
    ):
        with pytest.raises(TallycamError, match=cause):
            refused()
    delete_lesson("C", "2021-03-08")
    change_lesson("C", "2021-03-01", starts="2021-03-01T08:30", minutes=60, room="B")
    set_course("C", new_code="D")
    assert register.grid("D") == {"a": "P", "b": "A"}
    delete_course("D", with_marks=2)
    assert [len(stored(table)) for table in ("people", "courses", "lessons", "marks", "crops")] == [2, 0, 0, 0, 0]


@pytest.mark.parametrize("last_step", ["campus", "course", "roster", "site"])
def test_lessons_follow_a_zone_that_is_set_later(register, last_step):
    register.course("a")
    set_campus("East", None if last_step == "campus" else "Asia/Tokyo")
    set_campus("West", "America/Lima")
    if last_step == "campus":
        set_course("C", campus="East")
    add_weekly("C", ["mon"], "09:00", "2021-03-01", "2021-03-08")
    add_weekly("C", ["tue"], "09:00", "2021-03-09", "2021-03-09", campus="West")
    import_events(register, "UID:x\nDTSTART:20210310T230000Z")
    register.call("2021-03-01T09:00", "a")
    notices = {
        "campus": lambda: set_campus("East", "Asia/Tokyo"),
        "course": lambda: set_course("C", campus="East")[1],
        "roster": lambda: tallycam.import_roster(register.file("id,course,course campus\na,C,East")).notices,
        "site": lambda: change_setting("time-zone", "Asia/Tokyo"),
    }[last_step]()
    assert starts() == ["01T09:00+00:00", "08T09:00+09:00", "09T09:00-05:00", "11T08:00+09:00"]
    assert [notice[-4:] for notice in notices] == [": 2.", ": 1."] and register.grid() == {"a": "P"}


@only_sqlite
@pytest.mark.parametrize(("taken_at", "offset"), [("2021:03:02 09:05:00", ""), ("2021:03:01 20:05:00", "+00:00")])
@pytest.mark.parametrize("at", [None, "2021-03-02"])
@pytest.mark.parametrize("is_home", [True, False])
def test_a_photos_own_time_finds_the_lesson_on_its_campus(enrolled, studio, taken_at, offset, at, is_home):
    set_campus("South", "Pacific/Auckland")
    set_course("C", campus="South" if is_home else None)
    for starts in ("09:00", "20:00"):
        add_weekly("C", ["mon", "tue"], starts, "2021-03-01", "2021-03-02", campus="South")
    tags = Image.Exif()
    times = {ExifTags.Base.DateTimeOriginal: taken_at, ExifTags.Base.OffsetTimeOriginal: offset}
    tags.get_ifd(ExifTags.IFD.Exif).update(times)
    Image.open(photo := studio.room(enrolled.folder / "room.jpg", "abcd")).save(photo, exif=tags, quality=95)
    tallycam.roll(photo, course="C", at=at)
    assert tallycam.sheet("C", "2021-03-02T09:00").marks["a"].status == "present"


@only_sqlite
def test_a_lesson_added_by_hand_follows_its_campus(register):
    set_campus("East")
    set_course("C")
    add_lesson("C", "2021-03-01T09:00", campus="East")
    set_campus("East", "Asia/Tokyo")
    assert starts() == ["01T09:00+09:00"]
