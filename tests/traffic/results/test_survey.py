"""Peaks, days, classes and speeds, above all where time is missing."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tallycam.output.document_page import render_document_page
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.exports.diagram import layout_arrows
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagPlace, FlagSpans
from tallycam.traffic.results.survey.periods import format_length
from tallycam.traffic.results.survey.survey import Survey
from tallycam.traffic.results.survey.tables import days_table, peaks_table
from tallycam.traffic.results.survey.vehicle_classes import find_unknown_classes, list_vehicle_classes
from tallycam.traffic.results.tables import totals_table
from tallycam.traffic.scene.details import DrivingSide
from tests.support.surveys import ROAD, cross, make_count, make_document, make_scene, random_traffic

LINE = make_scene(lines=[ROAD])


def records(table):
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def peaks(volumes, covered_s=None, scene=LINE, **options):
    count = make_count(scene, cross(volumes), covered_s or [(0, 900 * len(volumes))], **options)
    return records(peaks_table(Survey(count)))


def test_a_peak_has_its_factor_heavy_share_and_pcu():
    events = [*cross([1, 80, 100, 120, 85, 1]), *cross([0, 10], "truck"), *cross([0, 0, 500], "person")]
    (peak,) = records(peaks_table(Survey(make_count(LINE, events, [(0, 5400)], start="2027-05-04T07:30"))))
    assert (peak["peak"], peak["start"][11:16], peak["volume"], peak["factor"]) == ("morning", "07:45", 395, 0.82)
    assert (peak["heavy_share"], peak["pcu"], peak["complete"], peak["notes"]) == (10 / 395, 405, "yes", "")


@pytest.mark.parametrize(
    "fault",
    [
        {"covered_s": [(0, 4500), (5400, 10800)]},
        {"covered_s": [(0, 5000), (5060, 10800)]},
        *(
            {"flag_spans": [FlagSpans(flag, FlagPlace(ROAD.name), [(4500, 5400)])]}
            for flag in (Flag.EXCLUDED, Flag.COVERED)
        ),
        {"flag_spans": [FlagSpans(Flag.FROZEN, WHOLE_PICTURE, [(4500, 5400)])]},
    ],
)
def test_a_peak_avoids_an_incomplete_quarter_and_names_it(fault):
    (peak,) = peaks([5, 5, 5, 5, 40, 50, 60, 6, 6, 6, 6, 6], **fault)
    assert (peak["start"][11:16], peak["volume"], peak["complete"]) == ("08:30", 78, "no")
    assert "08:15\N{EN DASH}08:30" in peak["notes"] and "had at least" in peak["notes"]


@pytest.mark.parametrize(("gap_s", "is_used"), [(4, True), (18, True), (19, False)])
def test_a_few_seconds_between_files_cost_no_peak_or_day_and_are_stated(gap_s, is_used):
    covered_s = [(900 * row, 900 * row + 900 - gap_s) for row in range(96)]
    count = make_count(LINE, cross([1] * 32 + [9] * 4 + [1] * 60), covered_s, "2027-05-04")
    survey = Survey(count)
    peak, (day,) = records(peaks_table(survey))[0], records(days_table(survey))
    assert all(quarter.flags == (Flag.PARTIAL,) for quarter in count.quarters)
    assert (peak["volume"], day["total"], day["missing_s"]) == (*((36, 128) if is_used else (None, None)), 96 * gap_s)
    assert records(totals_table(count))[0]["peak_volume"] == peak["volume"]
    assert (f"It lacks {format_length(4 * gap_s)} of video" in peak["notes"]) == is_used
    page = render_document_page(make_document(count))
    assert (f"{format_length(96 * gap_s)} in all" in page and f"Lacks {gap_s} s" in page) == is_used


def test_a_survey_of_mornings_and_evenings_has_certain_peaks_unless_it_misses_the_usual_hour():
    session = [1, 2, 3, 4, 9, 9, 9, 9, 4, 3, 2, 1]
    volumes = [*session, *[0] * 24, *session]
    found = peaks(volumes, [(0, 10_800), (32_400, 43_200)])
    assert [(peak["volume"], peak["complete"], peak["notes"]) for peak in found] == [(36, "yes", "")] * 2
    morning, _ = peaks(volumes, [(0, 5400), (32_400, 43_200)])
    assert morning["complete"] == "no" and "Only 07:00\N{EN DASH}08:30 was surveyed" in morning["notes"]


def test_a_survey_that_misses_the_usual_peak_says_so():
    (peak,) = peaks([1, 2, 9, 9, 9, 9, 2, 1], start="2027-05-04T10:00")
    assert peak["complete"] == "no" and "Only 10:00\N{EN DASH}12:00 was surveyed" in peak["notes"]
    chosen = make_scene(lines=[ROAD], morning="10:00-12:00")
    assert peaks([1, 2, 9, 9, 9, 9, 2, 1], scene=chosen, start="2027-05-04T10:00")[0]["complete"] == "yes"


@pytest.mark.parametrize(("start", "hour"), [("2027-05-04T10:30", "11:30"), ("2027-05-04T22:30", "23:30")])
def test_the_busiest_hour_may_run_over_noon_or_midnight(start, hour):
    busiest = [peak for peak in peaks([1, 1, 1, 1, 9, 9, 9, 9, 1, 1, 1, 1], start=start) if peak["peak"] == "busiest"]
    assert [(peak["start"][11:16], peak["volume"]) for peak in busiest] == [(hour, 36)]


def test_short_and_undated_surveys_have_no_morning_or_evening():
    assert peaks([9, 9, 9]) == []
    assert peaks([9, 9, 9, 9], [(0, 3500)])[0]["volume"] is None
    (peak,) = peaks([1, 9, 9, 9, 9, 1], start=None)
    assert (peak["peak"], peak["date"], peak["start"]) == ("busiest", None, "00:15:00")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=4, max_size=14), st.sets(st.integers(1, 12), max_size=3))
def test_the_peak_is_the_best_whole_hour_and_agrees_with_the_totals(volumes, gaps):
    spans = [FlagSpans(Flag.EXCLUDED, WHOLE_PICTURE, [(900 * row, 900 * row + 900) for row in sorted(gaps)])]
    count = make_count(LINE, cross(volumes), [(0, 900 * len(volumes))], None, flag_spans=spans * bool(gaps))
    whole = [sum(volumes[row : row + 4]) for row in range(len(volumes) - 3) if not gaps & {*range(row, row + 4)}]
    (peak,) = records(peaks_table(Survey(count)))
    assert peak["volume"] == max(whole, default=None) == records(totals_table(count))[0]["peak_volume"]
    assert (peak["complete"] == "yes") == all(row >= len(volumes) for row in gaps)


@pytest.mark.parametrize(
    ("start", "zone", "quarters"),
    [
        ("2027-03-27T12:00", "Europe/London", 92),
        ("2027-10-30T12:00", "Europe/London", 100),
        ("2027-09-04T12:00", "America/Santiago", 92),  # Its clocks change at midnight.
        ("2027-05-04T12:00", "Asia/Kathmandu", 96),
    ],
)
def test_only_a_whole_day_has_a_total(start, zone, quarters):
    days = records(days_table(Survey(make_count(LINE, cross([1] * 192), [(0, 172_800)], start, zone))))
    assert [day["total"] for day in days] == [None, quarters, None]
    assert sum(day["counted"] for day in days) == 192
    broken = make_count(LINE, cross([1] * 192), [(0, 90_000), (90_060, 172_800)], start, zone)
    assert records(days_table(Survey(broken)))[1]["total"] is None


def test_a_leg_that_is_excluded_throughout_makes_nothing_complete():
    scene = make_scene({"N": "north", "S": "south", "W": "west"})
    spans = [FlagSpans(Flag.EXCLUDED, FlagPlace(leg="west"), [(0, 86_400)])]
    survey = Survey(make_count(scene, random_traffic(scene, 24, 0, 40), [(0, 86_400)], "2027-05-04", flag_spans=spans))
    assert all(peak["complete"] == "no" and "leaves out" in peak["notes"] for peak in records(peaks_table(survey)))
    assert records(days_table(survey))[0]["total"] is None


def test_the_first_page_says_how_many_vehicles_the_junctions_total_leaves_out():
    events = [TrafficEvent(1, "car", (0, 0), from_leg="N", to_leg=to_leg) for to_leg in ("S", "S", "S", "")]
    cover = make_document(make_count(make_scene({"N": "N", "S": "S"}), events, [(0, 900)])).sections[0]
    assert "are in no total: 1 (25.0%)" in str(cover.blocks)


def test_groups_are_split_where_their_factors_differ():
    groups, counted = (
        {"car": "light", "motorcycle": "light", "bicycle": "light"},
        ["car", "van", "motorcycle", "OGV2", "bicycle"],
    )
    classes = list_vehicle_classes(make_scene(groups=groups, heavy="ogv2"), counted)
    assert [(vehicles.name, vehicles.pcu, vehicles.is_heavy, vehicles.is_pcu_assumed) for vehicles in classes] == [
        ("light (car, van)", 1, False, False),
        ("light (motorcycle)", 0.4, False, False),
        ("OGV2", 1, True, True),
    ]
    scene = make_scene(groups=groups, pcu={"Light": 1.1, "ogv2": 2.3, "hgv": 2})
    assert [(vehicles.name, vehicles.pcu) for vehicles in list_vehicle_classes(scene, counted)] == [
        ("light", 1.1),
        ("OGV2", 2.3),
    ]
    assert find_unknown_classes(scene, counted) == ["hgv"]


def test_speeds_are_in_the_surveys_unit_and_leave_out_cyclists():
    events = [*cross([8], speed_kmh=48.28032), *cross([2], speed_kmh=80.4672), *cross([30], "bicycle", 15)]
    survey = Survey(make_count(make_scene(lines=[ROAD], units="mph"), events, [(0, 900)]))
    speeds = survey.speeds[survey.lines[0]]
    assert speeds.summarise(range(1)) == (34.0, 43.0)
    assert sum(speeds.count_by_bin(range(1))) == 10 and None not in speeds.list_bins()[-1]
    assert survey.crossings[survey.lines[0]].totals == [30]
    assert [records(totals_table(survey.count))[0][name] for name in ("total", "motor_total")] == [40, 10]


def test_the_diagram_keeps_to_the_driving_side_with_a_lane_for_each_movement():
    scene = make_scene({side: side for side in ("N", "NE", "E", "S", "W")})
    events = [TrafficEvent(1, "car", (0, 0), from_leg="S", to_leg=leg.name) for leg in scene.legs]
    movements = make_count(scene, events, [(0, 900)]).movements
    for side, order in (DrivingSide.RIGHT, ["S", "W", "N", "NE", "E"]), (DrivingSide.LEFT, ["W", "N", "NE", "E", "S"]):
        arrows = sorted(layout_arrows(movements, side), key=lambda arrow: arrow.label_at.real)
        assert [arrow.movement.end.name for arrow in arrows] == order
        assert all((arrow.label_at.real > 0) == (side is DrivingSide.RIGHT) for arrow in arrows)
