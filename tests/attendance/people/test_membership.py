from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam import Period
from tallycam.attendance.people.courses import join_course, leave_course
from tallycam.attendance.people.membership import merge_periods, periods_after_joining, periods_after_leaving

DAYS = [date(2021, 3, 1) + timedelta(days=n) for n in range(12)]
days = st.none() | st.sampled_from(DAYS)
periods = st.tuples(days, days).filter(lambda p: None in p or p[0] <= p[1]).map(lambda p: Period(*p))
histories = st.lists(periods, max_size=3).map(merge_periods)


def covered(stays):
    return {day for day in DAYS if any(day in stay for stay in stays)}


@given(histories, periods, days)
def test_joining_twice_is_joining_once(stays, wanted, last_held):
    once = periods_after_joining(stays, wanted, last_held)
    assert periods_after_joining(once, wanted, last_held) == once == merge_periods(once)


@given(histories, st.sampled_from(DAYS))
def test_leaving_keeps_the_past(stays, last_day):
    assert covered(periods_after_leaving(stays, last_day)) == {day for day in covered(stays) if day <= last_day}


@given(st.lists(periods, max_size=4))
def test_uniting_keeps_the_days(stays):
    assert covered(merge_periods(stays)) == covered(stays)


def test_a_late_joiner_owes_nothing_for_earlier_weeks(register):
    register.course("a")
    register.call("2021-03-08T09:00", "a")
    register.course("ab")
    register.call("2021-03-01T09:00", "a")  # even from a photo sent later
    register.call("2021-03-15T09:00", "a")
    assert register.grid() == {"a": "PPP", "b": "..A"}


def test_someone_who_leaves_and_returns(register):
    register.course("ab")
    register.call("2021-03-01T09:00", "ab")
    leave_course("C", "b")
    register.call("2021-03-08T09:00", "a")
    register.call("2021-03-15T09:00", "a")
    register.course("ab")
    register.call("2021-03-22T09:00", "a")
    assert register.grid()["b"] == "P..A"


def test_new_dates_hide_marks_without_losing_them(register):
    register.course("ab")
    for day in ("01", "08", "15"):
        register.call(f"2021-03-{day}T09:00", "a")
    join_course("C", "b", period=Period.parse("2021-03-10", None))
    assert register.grid()["b"] == "..A"
    assert tallycam.at_risk().table.rows == []
    join_course("C", "b", period=Period.parse("2021-03-01", None))
    assert register.grid()["b"] == "AAA"


def test_a_start_in_the_past_asks_for_marks_and_assumes_none(register):
    register.course("a")
    register.call("2021-03-01T09:00", "a")
    register.call("2021-03-08T09:00", "a")
    tallycam.import_roster(register.file("id,start\na,\nb,2021-03-02"), course="C")
    assert register.grid()["b"] == ".?"
