from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam import TallycamError
from tallycam.clock import parse_datetime, parse_when, parse_zone, parse_zone_or_local, to_zone

WARSAW = parse_zone("Europe/Warsaw")


def test_a_zone_may_be_written_in_any_case():
    assert parse_zone("europe/WARSAW").key == "Europe/Warsaw"


@pytest.mark.parametrize("name", ["", "Europe", "Mars/Olympus", "localtime", "../UTC", "zone.tab"])
def test_other_names_are_not_zones(name):
    with pytest.raises(TallycamError, match="no time zone called"):
        parse_zone(name)


def test_the_key_of_an_unnamed_machine_zone_can_be_read_back():
    assert parse_zone_or_local("local") is parse_zone_or_local(None)


def test_a_time_keeps_its_own_offset_and_a_day_means_midnight():
    assert parse_datetime(" 2027-03-01T09:00-05:00 ", WARSAW).utcoffset() == timedelta(hours=-5)
    assert parse_datetime("2027-03-01", WARSAW) == datetime(2027, 2, 28, 23, tzinfo=UTC)


@given(st.datetimes(datetime(1971, 1, 1), datetime(2199, 1, 1)), st.sampled_from(["", "Z", "+05:30"]))
def test_lessons_and_studies_read_a_time_alike(moment, offset):
    text = moment.isoformat() + offset
    assert parse_datetime(text, WARSAW).timestamp() == to_zone(parse_when(text), WARSAW).timestamp()
