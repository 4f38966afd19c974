from datetime import UTC

import pytest

import tallycam
from tallycam import FileError, Period, TallycamError
from tallycam.attendance.people.courses import set_course
from tallycam.attendance.people.places import set_campus
from tallycam.attendance.schedule.lessons import add_lesson, cancel_lesson, list_lessons
from tallycam.attendance.schedule.timetable import add_weekly

WEEKLY = "UID:x\nDTSTART;TZID=Europe/Warsaw:20210315T090000\nDURATION:PT90M\nRRULE:FREQ=WEEKLY;COUNT=3"


def calendar(register, *events):
    body = "".join(f"BEGIN:VEVENT\n{event}\nEND:VEVENT\n" for event in events)
    return register.file(f"BEGIN:VCALENDAR\n{body}END:VCALENDAR\n", "term.ics")


def labels(course=None):
    return [lesson.label[5:] + "x" * lesson.cancelled for lesson in list_lessons(course)]


@pytest.mark.parametrize("source", ["rule", "zoned", "floating"])
def test_nine_in_warsaw_across_march_on_a_server_in_utc(register, source):
    if source != "zoned":
        set_campus("North", "europe/warsaw")
        tallycam.import_roster(register.file("id,course,course campus\na,C,North"))
    if source == "rule":
        add_weekly("C", ["Monday"], "9:00", "2021-03-15", "2021-03-29")
    else:
        text = WEEKLY if source == "zoned" else WEEKLY.replace(";TZID=Europe/Warsaw", "")
        tallycam.import_timetable(calendar(register, text), course="C")
    assert labels() == ["03-15 09:00", "03-22 09:00", "03-29 09:00"]
    assert [lesson.starts_at.astimezone(UTC).hour for lesson in list_lessons()] == [8, 8, 7]
    assert tallycam.sheet("C", "2021-03-29T09:00").lesson == tallycam.sheet("C", "2021-03-29T07:10Z").lesson


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("issue_86_x_wr_timezone_without_time_zone_in_dt", ["09-16 21:00"]),
        (
            "each_week_but_one_deleted",
            [f"{day} 00:30" for day in ("03-04", "03-18", "03-25", "04-01", "04-08", "04-15", "04-22")],
        ),
        ("issue_18_cancel_status", ["01-28 22:00", "01-29 22:00x", "01-30 22:00"]),
        (
            "recurring_events_moved",
            ["03-07 02:00", "03-08 01:00", "03-09 03:00", "03-10 02:00", "03-18 04:00", "03-19 04:00", "03-20 04:00"],
        ),
    ],
)
def test_awkward_calendars(register, data, name, expected):
    path = data / "formats/ical" / f"{name}.ics"
    tallycam.import_timetable(path, course="C")
    assert labels() == expected
    assert {lesson.zone.key for lesson in list_lessons()} <= {"Europe/Berlin", "Europe/Brussels"}
    assert tallycam.import_timetable(path, course="C").unchanged == len(expected)


def test_an_endless_rule(register, data):
    path = data / "formats/ical/issue_48_daylight_aware_repeats.ics"
    tallycam.import_timetable(path, course="C", period=Period.parse("2020-10-19", "2020-10-26"))
    assert labels() == ["10-19 11:30", "10-26 11:30"]
    assert 300 < len(tallycam.import_timetable(path, course="C", dry_run=True).added) < 2000
    assert len(labels()) == 2


def test_a_calendar_that_is_read_only_in_part_says_so(register):
    assert tallycam.import_timetable(calendar(register, WEEKLY), course="C").notices == []
    years = calendar(register, WEEKLY.replace("COUNT=3", "COUNT=2000"))
    assert "go on after" in tallycam.import_timetable(years, course="C", dry_run=True).notices[0]


def test_a_changed_calendar_moves_lessons_and_never_marks(register):
    register.course("a")
    tallycam.import_timetable(calendar(register, WEEKLY), course="C")
    register.call("2021-03-15T09:10", "a")
    moved = "UID:x\nRECURRENCE-ID:20210322T080000Z\nDTSTART;TZID=Europe/Warsaw:20210323T120000\nDURATION:PT1H"
    changes = tallycam.import_timetable(
        calendar(register, WEEKLY + "\nEXDATE:20210315T080000Z,20210329T070000Z", moved), course="C"
    )
    assert labels() == ["03-15 09:00", "03-23 12:00"]
    assert (len(changes.changed), len(changes.removed)) == (1, 1) and "has marks" in changes.notices[0]


def test_new_uids_and_a_lesson_cancelled_by_hand(register):
    tallycam.import_timetable(calendar(register, WEEKLY), course="C")
    cancel_lesson("C", "2021-03-22")
    tallycam.import_timetable(calendar(register, WEEKLY.replace("UID:x", "UID:y")), course="C")
    assert labels() == ["03-15 09:00", "03-22 09:00x", "03-29 09:00"]
    tallycam.import_timetable(calendar(register, "UID:z\nDTSTART:20210401T090000"), course="C", replace=True)
    assert labels() == ["04-01 09:00"]


def test_a_timetable_takes_over_a_lesson_made_on_the_spot(register):
    register.course("a")
    register.call("2021-03-01T09:40", "a")
    add_weekly("C", ["mon"], "09:00", "2021-03-01", "2021-03-29", every=2, skip=["2021-03-15"])
    assert labels() == ["03-01 09:00", "03-29 09:00"]
    assert register.grid() == {"a": "P"}
    add_weekly("C", ["tue"], "11:00", "2021-03-01", "2021-03-07", replace=True)
    assert labels() == ["03-01 09:00", "03-02 11:00", "03-29 09:00"]


def test_events_go_to_the_courses_that_they_name(register):
    for code in ("CS101", "CS101-B", "CS10"):
        set_course(code)
    set_course("M1", title="Linear Algebra")
    titles = ["Lecture (cs 101)", "CS101-B lab", "Linear algebra", "Open day"]
    events = [f"UID:{n}\nSUMMARY:{title}\nDTSTART:2021030{n}T090000" for n, title in enumerate(titles, start=1)]
    changes = tallycam.import_timetable(calendar(register, *events, "UID:h\nSUMMARY:CS10\nDTSTART;VALUE=DATE:20210305"))
    assert [lesson.course for lesson in list_lessons()] == ["CS101", "CS101-B", "M1"]
    assert "all day" in changes.notices[0] and "Open day" in changes.notices[1]


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("UID:x\nDTSTART:20210301T090000\nRRULE:FREQ=SECONDLY", "by the hour or faster"),
        ("UID:x\nDTSTART;TZID=Mars/Base:20210301T090000", "Mars/Base"),
        ("UID:x\nDTSTART:soon", "DTSTART"),
        ("UID:x\nSUMMARY:No time", "no usable start"),
    ],
)
def test_a_bad_calendar_is_refused(register, event, cause):
    with pytest.raises(FileError, match=cause):
        tallycam.import_timetable(calendar(register, WEEKLY.replace("UID:x", "UID:good"), event), course="C")
    assert labels() == []


def test_a_time_finds_its_lesson(register):
    register.course("a")
    for starts in ("09:00", "10:00"):
        add_lesson("C", f"2021-03-01T{starts}", minutes=60)
    for at, hour in {"08:35": 9, "09:55": 9, "10:00": 10, "11:10": 10}.items():
        assert tallycam.sheet("C", f"2021-03-01T{at}").lesson.starts_at.hour == hour
    for at, cause in {
        "2021-03-01T12:00": "The nearest: 2021-03-01 09:00",
        "2021-03-01": "several",
        "1/3/27": "not a time",
    }.items():
        with pytest.raises(TallycamError, match=cause):
            tallycam.sheet("C", at)


def test_two_lessons_on_one_day_are_two_sheets(register):
    register.course("ab")
    register.call("2021-03-01T09:00", "a")
    register.call("2021-03-01T10:00", "b")
    assert register.grid() == {"a": "PA", "b": "AP"}


def test_cancelled_and_untaken_lessons_count_against_nobody(register):
    register.course("a")
    add_weekly("C", ["mon"], "09:00", "2021-03-01", "2021-03-29")
    register.call("2021-03-01T09:00", "a")
    register.call("2021-03-08T09:00")
    cancel_lesson("C", "2021-03-08")
    assert register.grid() == {"a": "P"}
    with pytest.raises(TallycamError, match="was cancelled") as refusal:
        register.call("2021-03-08T09:00")
    assert "lesson restore" in refusal.value.message
    cancel_lesson("C", "2021-03-08", cancelled=False)
    assert register.grid() == {"a": "PA"}
