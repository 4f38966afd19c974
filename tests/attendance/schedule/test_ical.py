"""Calendars as exporters and editors leave them."""

from datetime import date

import pytest

from tallycam import FileError, Period
from tallycam.attendance.schedule.ical import read_calendar
from tests.support.calendars import text_of

START = "DTSTART;TZID=Europe/Oslo:20210301T090000\nDURATION:PT1H"
WEEKLY = f"UID:x\nSUMMARY:Økonomi og miljø\n{START}\nRRULE:FREQ=WEEKLY;COUNT=3"


@pytest.fixture
def read(tmp_path):
    def reader(content):
        (tmp_path / "term.ics").write_bytes(content)
        return read_calendar(tmp_path / "term.ics", Period(), date(2021, 1, 1))

    return reader


def days(calendar):
    return [f"{event.starts_at:%d}" + "x" * event.cancelled for event in sorted(calendar.events, key=str)]


@pytest.mark.parametrize("line_end", [b"\n", b"\r", b"\r\n", b" \n", b"\t \r\n", b"\r\r\n"])
def test_line_ends(read, line_end):
    assert read(text_of(WEEKLY).replace(b"\n", line_end)) == read(text_of(WEEKLY))


def test_a_fold_may_lie_anywhere(read):
    clean = text_of(WEEKLY)
    for at in range(clean.index(b"SUMMARY") + 1, clean.index(b"\nDTSTART")):
        assert read(clean[:at] + b"\r\n " + clean[at:]).events[0].title == "Økonomi og miljø"


@pytest.mark.parametrize(
    "start",
    [
        ";TZID=Europe/Oslo:20210301T090000",
        ";TZID=America/Lima:20210301T210000",
        ":20210301T090000",
        ":20210301T090000Z",
    ],
)
@pytest.mark.parametrize("until", ["20210315", "20210315T210000"])
def test_a_rule_includes_its_last_day(read, start, until):
    event = f"UID:x\nDTSTART{start}\nRRULE:FREQ=DAILY;BYDAY=MO,TU;UNTIL={until}\nEXDATE;VALUE=DATE:20210308"
    assert days(read(text_of(event))) == ["01", "02", "09", "15"]


def test_cancellations(read):
    assert days(read(text_of(WEEKLY, top="METHOD:CANCEL\n"))) == ["01x", "08x", "15x"]
    assert days(read(text_of(WEEKLY.replace("SUMMARY:", "SUMMARY:Canceled: ")))) == ["01x", "08x", "15x"]


def test_lessons_that_share_a_uid_are_all_read(read):
    assert days(read(text_of(f"UID:x\n{START}", f"UID:x\n{START.replace('0301', '0304')}"))) == ["01", "04"]
    assert days(read(text_of(f"UID:x\n{START}", f"UID:x\nSEQUENCE:1\n{START.replace('0301', '0304')}"))) == ["04"]


def test_events_that_give_no_lesson_are_listed(read):
    holiday, never = "UID:h\nSUMMARY:Holiday\nDTSTART;VALUE=DATE:20210302", f"UID:n\n{START}\nEXDATE:20210301T080000Z"
    assert list(map(str, read(text_of(WEEKLY, holiday, never)).skipped)) == [
        "Holiday on 2021-03-02",
        "(no title) on 2021-03-01",
    ]


def test_a_file_that_is_cut_short_says_so(read):
    with pytest.raises(FileError, match="cut short"):
        read(text_of(WEEKLY, WEEKLY)[:-40])
