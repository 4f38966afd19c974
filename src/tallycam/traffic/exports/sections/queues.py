"""The report's queues: each zone's worst and mean figures, and then every interval's."""

from collections.abc import Sequence

from tallycam.output.cells import Cell, CellFormat
from tallycam.output.document import Medium, Section, Table
from tallycam.traffic.exports.sections.count_sheet import moment_cell
from tallycam.traffic.flags import Flag
from tallycam.traffic.results.count import Count
from tallycam.traffic.results.queues import Queue, measure_queues

_FIGURES = ("Longest queue", "At", "Stopped", "Mean wait (s)", "Longest wait (s)", "Total wait (min)")
_NOTE = (
    "A queue is the number of vehicles that stand in the zone at once. Those that stop for under 2 s are not "
    "in it, and neither are parked ones. Vehicles that are hidden or beyond the zone are missed."
)
_MAX_PDF_ROWS, _MAX_PAGE_ROWS = 50, 400  # Longer tables are in the workbook alone.


def queue_sections(count: Count) -> list[Section]:
    usable = [queue for queue in measure_queues(count) if queue.interval.is_usable()]
    if not (queues := [queue for queue in usable if Flag.FROZEN not in queue.interval.flags_at()]):
        return []
    note = _NOTE + " Intervals with a frozen picture, in which all traffic seems to stand, are left out." * (
        len(queues) < len(usable)
    )
    zones = [
        [zone.name, *_summarise(count, [queue for queue in queues if queue.zone == zone.name])]
        for zone in count.scene.zones
    ]
    sections = [Section("Queues", [Table.from_rows("", ["Zone", *_FIGURES], zones, note)], "Queue summary")]
    if len(zones) < len(queues) <= _MAX_PAGE_ROWS:
        rows = (
            [queue.zone, moment_cell(count.footage.timeline, queue.interval.start_s), *_summarise(count, [queue])]
            for queue in queues
        )
        table = Table.from_rows("", ["Zone", "Start", *_FIGURES], rows)
        media = Medium.READING if len(queues) <= _MAX_PDF_ROWS else Medium.PAGE
        sections.append(Section("Queues in each interval", [table], media=media, is_appendix=True))
    return sections


def _summarise(count: Count, queues: Sequence[Queue]) -> list[object]:
    worst, waits_s = max(queues, key=lambda queue: queue.longest), [s for queue in queues for s in queue.waits_s]
    return [
        worst.longest,
        None if worst.longest_at_s is None else moment_cell(count.footage.timeline, worst.longest_at_s),
        len(waits_s),
        Cell(sum(waits_s) / len(waits_s) if waits_s else None),
        Cell(max(waits_s, default=None)),
        Cell(sum(queue.total_wait_s for queue in queues) / 60, CellFormat.TENTHS),
    ]
