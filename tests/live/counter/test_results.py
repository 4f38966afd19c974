import csv
import json

import pytest

from tallycam import TallycamError
from tallycam.attendance.policy import change_setting
from tallycam.live.counter.report import build_count_report
from tallycam.live.counter.results import camera_count

JUNCTION = """
[[legs]]
name = "north"
compass = "N"
points = [[0, 120], [640, 120]]
[[legs]]
name = "south"
compass = "S"
points = [[0, 280], [640, 280]]
"""


def totals(*period, **options):
    table = build_count_report(camera_count("road", *period, **options)).table
    return [row[table.header.index("total")] for row in table.rows if row[3] == "forward"]


@pytest.fixture
def counted(road):
    """Two cars at 08:00, none at 08:01, an outage at 08:02 and one car at 08:03."""
    camera = road()
    camera.minute(0, [camera.passing(10), camera.passing(20)])
    camera.minute(1)
    road("2026-03-02T08:03").minute(0, [camera.passing(30)])


def test_an_outage_is_missing_and_a_quiet_road_is_zero(counted):
    assert totals("2026-03-02T07:59", "2026-03-02T08:05", interval="1m") == [None, 2, 0, None, 1, None]
    assert totals() == [None] * 32 + [3] + [None] * 63
    assert totals("2026-03-01", "2026-03-04", interval="1d") == [None, 3, None, None]


def test_a_period_with_no_count_has_no_totals(counted):
    report = build_count_report(camera_count("road", "2026-04-01", "2026-04-01"))
    assert "Totals" not in report.tables and report.figures == {"crossings": None, "time counted": 0}


def test_days_follow_the_local_clock_across_a_change_to_summer_time(counted):
    change_setting("time-zone", "Europe/Warsaw")
    days = build_count_report(camera_count("road", "2026-03-28", "2026-03-30", interval="1d")).table.rows[::2]
    assert [row[0][8:] for row in days] == ["28T00:00:00+01:00", "29T00:00:00+01:00", "30T00:00:00+02:00"]


def test_a_moved_line_goes_on_and_a_new_one_has_no_past(counted, road):
    camera = road("2026-03-02T09:00", ["main=0,210,640,210"])
    camera.minute(0, [camera.passing(10)])
    assert totals("2026-03-02T08:00", "2026-03-02T10:00", interval="1h") == [3, 1]
    road("2026-03-02T10:00", ["other=0,100,640,100"]).minute(0)
    assert totals("2026-03-02T08:00", "2026-03-02T11:00", interval="1h") == [None, None, 0]
    until = camera_count("road").notices[0].split()[-1].rstrip(".")
    assert totals("2026-03-02T08:00", until, interval="1h") == [3, 1]


def test_a_line_with_no_name_keeps_its_history_when_it_is_moved_or_drawn_backwards(road):
    for hour, line in enumerate(("0,200,640,200", "0,210,640,215", "640,190,0,190"), start=8):
        camera = road(f"2026-03-02T{hour:02}:00", [line])
        camera.minute(0, [camera.passing(10)])
    count = camera_count("road")
    assert [(line.line.name, line.forward.total(), line.backward.total()) for line in count.lines] == [
        ("640,190,0,190", 0, 3)
    ]
    assert "was at 0,200,640,200" in count.notices[0]


@pytest.mark.parametrize(("line", "expected"), [("250,300,350,300", [1, 1]), ("400,150,400,250", [None, 0])])
def test_a_short_line_with_no_name_may_move_far_along_the_road_but_not_turn_across_it(road, line, expected):
    for start, drawn in (("2026-03-02T08:00", "250,120,350,120"), ("2026-03-02T09:00", line)):
        camera = road(start, [drawn])
        camera.minute(0, [camera.passing(10)])
    assert totals("2026-03-02T08:00", "2026-03-02T10:00", interval="1h") == expected


def test_adding_or_removing_a_line_leaves_the_others_history(counted, road):
    road("2026-03-02T09:00", ["main=0,200,640,200", "side=0,100,640,100"]).minute(0)
    assert totals("2026-03-02T08:00", "2026-03-02T10:00", interval="1h") == [3, None, 0, 0]
    road("2026-03-02T10:00").minute(0)
    assert totals("2026-03-02T08:00", "2026-03-02T11:00", interval="1h") == [3, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("lane",), "Those that have: road"),
        (("road", "2026-03-03", "2026-03-01"), "after its end"),
        (("road", "May"), "not a time"),
    ],
)
def test_mistakes_are_explained(counted, arguments, complaint):
    with pytest.raises(TallycamError, match=complaint):
        camera_count(*arguments)


def test_the_command_exports(counted, command, tmp_path):
    command("camera", "counts", "road", "--interval", "1h", "--out", tmp_path / "hours.csv")
    rows = list(csv.DictReader((tmp_path / "hours.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["total"], row["flags"]) for row in rows[14:18:2]] == [("", "missing"), ("3", "partial")]
    events = json.loads(command("camera", "counts", "road", "--table", "events", "--json").out)["tables"]["Events"]
    assert [event["time"][11:19] for event in events] == ["08:00:10", "08:00:20", "08:03:30"]


@pytest.mark.slow
def test_a_junction_as_a_page_a_workbook_and_utdf(road, command, tmp_path):
    camera = road(lines=(), scene=JUNCTION)
    camera.minute(0, [camera.passing(10)])
    for name in ("a.html", "a.xlsx"):
        command("camera", "counts", "road", "--out", tmp_path / name, "--utdf", tmp_path / "utdf.csv")
    assert "SBT" in (tmp_path / "a.html").read_text()
    assert (tmp_path / "utdf.csv").read_text().splitlines()[3:] == ["03/02/2026,0800,1,0,0,0,0,1,0,0,0,0,0,0,0"]
