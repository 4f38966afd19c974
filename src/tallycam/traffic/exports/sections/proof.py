"""The proof: strips of what passed over each line and leg, with a dot for every count."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallycam.output.document import Block, Drawing, Medium, Paragraph, Section
from tallycam.output.pages import data_url
from tallycam.output.svg import draw_svg, element, shorten
from tallycam.traffic.events.event import EventChange, TrafficEvent
from tallycam.traffic.exports.proof import StripRow, make_strips, sample_segments
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.scene.scene import Line

# A minute takes about 0.25 s to draw, and each of its strips about 30 kB.
_MAX_MINUTES, _MAX_PAGE_STRIPS, _MAX_PDF_STRIPS = 6, 60, 7
_WIDTH, _HEIGHT, _TITLE_HEIGHT = 900, 104, 20
_YELLOW, _BLUE = "#ffd23f", "#3fd0ff"
_CHANGE_COLOURS: dict[str, str] = {
    EventChange.ADDED: "#7dff9b",
    EventChange.CHANGED: "#7dff9b",
    EventChange.REMOVED: "#ff3b30",
}
_EXPLANATION = (
    "Each strip shows what passed over a line in one busy minute, with time running to the right. Every road user is "
    "one shape, and should carry one dot. The number beside it is its id in the workbook's list of events. The strips "
    "are coarse on purpose, so that no face or plate can be read."
)


class _Gate(NamedTuple):
    title: str
    key: str  # of its strips
    line: Line
    marks: Sequence[tuple[TrafficEvent, bool]]  # in order of time, each with whether its dot is yellow


def proof_sections(count: VideoCount) -> list[Section]:
    gates = _list_gates(count)
    if not gates:
        return []
    minutes = sample_segments(count, max(1, min(_MAX_MINUTES, _MAX_PAGE_STRIPS // len(gates))))
    strips = make_strips(count, minutes)
    longest_s = max(segment.end_s - segment.start_s for segment in minutes)
    drawings = [[_draw_strip(count, gate, row, longest_s) for row in strips[gate.key]] for gate in gates]
    # The PDF takes each gate's busiest minutes, in the order of time.
    busiest = [
        sorted(
            np.argsort([-len(_select_marks(gate, row)) for row in strips[gate.key]])[
                : max(1, _MAX_PDF_STRIPS // len(gates))
            ]
        )
        for gate in gates
    ]
    colours = " Green dots were added or changed by a correction, and red ones removed." * bool(count.corrections)
    explanation = Paragraph(_EXPLANATION + colours)
    on_page: list[Block] = [explanation, *(drawing for rows in drawings for drawing in rows)]
    in_pdf: list[Block] = [
        explanation,
        *(rows[index] for rows, indices in zip(drawings, busiest, strict=True) for index in indices),
    ]
    return [
        Section("Proof", on_page, media=Medium.PAGE, is_appendix=True),
        Section("Proof", in_pdf, media=Medium.PDF, is_appendix=True),
    ]


def _list_gates(count: VideoCount) -> list[_Gate]:
    gates = []
    for line in count.scene.lines:
        marks = [(event, event.direction == "forward") for event in count.events if event.line == line.name]
        gates.append(
            _Gate("{} (yellow: {}, blue: {})".format(line.name, *line.direction_names), line.name, line, marks)
        )
    for leg in count.scene.legs:
        marks = [(event, event.is_movement) for event in count.events if (event.from_leg or event.to_leg) == leg.name]
        gates.append(
            _Gate(
                f"Leg {leg.name} (yellow: entering, blue: not matched; those that leave have no dot)",
                f"leg {leg.name}",
                leg.gate,
                marks,
            )
        )
    return gates


def _select_marks(gate: _Gate, row: StripRow) -> Sequence[tuple[TrafficEvent, bool]]:
    first, last = (
        bisect.bisect_left(gate.marks, time_s, key=lambda mark: mark[0].time_s)
        for time_s in (row.start_s, row.start_s + row.length_s)
    )
    return gate.marks[first:last]


def _draw_strip(count: VideoCount, gate: _Gate, row: StripRow, longest_s: float) -> Drawing:
    title = f"{count.footage.timeline.format_time(row.start_s)[:19].replace('T', ' ')}   {gate.title}"
    width = _WIDTH * row.length_s / longest_s
    parts = [
        element("text", shorten(title, _WIDTH / 12), y=12, font_size=12, fill="#1c2733"),
        element(
            "image", href=data_url(row.jpeg), y=_TITLE_HEIGHT, width=width, height=_HEIGHT, preserveAspectRatio="none"
        ),
    ]
    for event, is_yellow in _select_marks(gate, row):
        position = event.position if event.line else float(np.clip(gate.line.project(event.bottom_centre), 0, 1))
        x, y = round(_WIDTH * (event.time_s - row.start_s) / longest_s, 1), round(_TITLE_HEIGHT + _HEIGHT * position, 1)
        colour = _CHANGE_COLOURS.get(event.correction, _YELLOW if is_yellow else _BLUE)
        parts.append(
            element(
                "circle",
                element("title", f"{event.id}: {event.class_name}"),
                cx=x,
                cy=y,
                r=3,
                fill=colour,
                stroke="#000",
            )
        )
        label_width = 3 + 5 * len(event.id)
        left, top = min(x + 4, _WIDTH - label_width), max(y - 14, _TITLE_HEIGHT)
        parts.append(element("rect", x=left, y=top, width=label_width, height=10, fill="#000", fill_opacity=0.55))
        parts.append(element("text", event.id, x=left + 1.5, y=top + 8.2, font_size=9, fill="#fff"))
    return Drawing(draw_svg(parts, f"0 0 {_WIDTH} {_TITLE_HEIGHT + _HEIGHT + 4}", title, class_="strip"))
