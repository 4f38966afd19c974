"""Banned turns, and the columns that Synchro has for each turn."""

from pathlib import Path

import pytest

from tallycam.errors import FileError
from tallycam.traffic.events.event import EventChange, TrafficEvent
from tallycam.traffic.exports.utdf import format_utdf
from tallycam.traffic.results.banned_turns import banned_turns_table
from tallycam.traffic.scene.file import parse_scene
from tests.support.counts import volumes_of


def junction(compasses, banned="[]"):
    legs = (
        f'[[legs]]\nname = "{side} road"\ncompass = "{side}"\npoints = [[0, {row}], [9, {row}]]\n'
        + f"banned = {banned}\n" * (row == 0)
        for row, side in enumerate(compasses.split())
    )
    return parse_scene("".join(legs), Path("scene.toml"))


def turn(start, end, time_s=1.0, class_name="car", **fields):
    return TrafficEvent(time_s, class_name, (0, 0), from_leg=f"{start} road", to_leg=f"{end} road", **fields)


def test_banned_turns_are_listed_by_turn_or_by_leg():
    events = [turn("S", "N"), turn("S", "S", 9), turn("S", "E", 5, "bus"), turn("N", "N"), turn("S", "W")]
    events += [turn("S", "E", class_name="person"), turn("S", "E", correction=EventChange.REMOVED)]
    table = banned_turns_table(volumes_of(junction("S N E W", '["u-turn", "E road"]'), events=events))
    assert [row[1:] for row in table.rows] == [
        ["2027-03-01T08:00:05+00:00", "S road", "E road", "right", "bus"],
        ["2027-03-01T08:00:09+00:00", "S road", "S road", "U-turn", "car"],
    ]


@pytest.mark.parametrize("banned", ['"left"', '["lift"]', "[[1]]"])
def test_an_unknown_ban_names_its_key(banned):
    with pytest.raises(FileError, match=r"legs\[1\].banned"):
        junction("S N", banned)


@pytest.mark.parametrize(
    ("compasses", "columns"),
    [
        ("SW NE NW SE", {"SW NE": "NET", "SW NW": "NEL", "SE NE": "NWR", "NW NW": "SEL", "NE SW": "SWT"}),
        ("S N E W SW", {"S W": "NBL", "S SW": "NBL2", "N SW": "SBR", "N W": "SBR2", "S E": "NBR"}),
    ],
)
def test_utdf_has_a_column_for_each_diagonal_and_each_second_turn(compasses, columns):
    events = [turn(*route.split()) for volume, route in enumerate(columns, start=1) for _ in range(volume)]
    text, notes = format_utdf(volumes_of(junction(compasses), events=events))
    header, row = (line.split(",")[3:] for line in text.splitlines()[2:])
    found = {name: int(cell) for name, cell in zip(header, row, strict=True) if int(cell)}
    assert found == {column: volume for volume, column in enumerate(columns.values(), start=1)}
    assert all(
        "{}: from {} road to {} road".format(column, *route.split()) in notes for route, column in columns.items()
    )
