import math
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.output.chart_svg import render_chart
from tallycam.output.charts import Chart, ChartAxis, ChartSeries, SeriesStyle, find_index_ranges

AWKWARD = '<b>"$x^2$" & 王芳</b>'


def parse(chart):
    return ElementTree.fromstring(render_chart(chart))


def test_a_charts_text_stays_text():
    series = ChartSeries(SeriesStyle.COLUMNS, [0], [1], AWKWARD, labels=[AWKWARD])
    svg = parse(Chart(AWKWARD, [series], ChartAxis(AWKWARD, ticks={0: AWKWARD}), ChartAxis(AWKWARD)))
    assert svg.get("aria-label") == AWKWARD
    assert [text.text for text in svg.iterfind(".//{*}text")].count(AWKWARD) == 5


@given(st.integers(1, 10**6))
def test_a_column_ends_at_the_tick_with_its_value(count):
    svg = parse(Chart("", [ChartSeries(SeriesStyle.COLUMNS, [0], [count])], y_axis=ChartAxis(is_count=True)))
    labels = [text for text in svg.iterfind("{*}text") if text.get("text-anchor") == "end"]
    ticks = {int(text.text.replace(",", "")): float(text.get("y")) for text in labels}
    assert 2 <= len(ticks) == len(labels) <= 7
    height_per_unit = (ticks[0] - ticks[max(ticks)]) / max(ticks)
    assert float(svg.find("{*}rect").get("height")) == pytest.approx(count * height_per_unit, abs=0.1)


@pytest.mark.parametrize("style", SeriesStyle)
@pytest.mark.parametrize("values", [[], [0], [5, 5], [math.nan], [-1e-4, math.nan, 1e9]])
def test_empty_flat_and_missing_values_can_be_drawn(style, values):
    svg = render_chart(Chart("", [ChartSeries(style, range(len(values)), values)]))
    assert not re.search("nan|inf", svg) and ElementTree.fromstring(svg).get("viewBox") == "0 0 648 216"


def test_a_missing_value_breaks_a_line():
    svg = parse(Chart("", [ChartSeries(SeriesStyle.STEPS, range(4), [1, 2, math.nan, 1])]))
    assert svg.findall("{*}path")[-1].get("d").count("M") == 2


def test_index_ranges_cover_whole_columns():
    assert find_index_ranges([True, True, False, True]) == [(-0.5, 1.5), (2.5, 3.5)]
