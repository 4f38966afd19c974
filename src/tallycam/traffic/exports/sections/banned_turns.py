"""The report's list of banned turns that were made."""

from collections import Counter

from tallycam.output.document import Medium, Section, Table
from tallycam.traffic.events.movements import TURNS
from tallycam.traffic.results.banned_turns import banned_turns_table
from tallycam.traffic.results.count import Count

_MAX_LISTED = 20


def banned_turn_sections(count: Count) -> list[Section]:
    if not (movements := [movement for movement in count.movements if movement.is_banned]):
        return []
    turns = banned_turns_table(count).rows
    made = Counter(tuple(turn[2:4]) for turn in turns)
    totals = (
        [*legs, TURNS[movement.turn], None if movement.flow.is_excluded else made[legs]]
        for movement in movements
        for legs in [(movement.start.name, movement.end.name)]
    )
    tables = [Table.from_rows("", ["From", "To", "Turn", "Times made"], totals, "They are in the turning counts too.")]
    if turns:
        rows = ([event_id, str(time)[:19].replace("T", " "), *rest] for event_id, time, *rest in turns[:_MAX_LISTED])
        note = f"The workbook lists all {len(turns):,}." * (len(turns) > _MAX_LISTED)
        tables.append(Table.from_rows("Each turn", ["Event", "Time", "From", "To", "Turn", "Class"], rows, note))
    return [Section("Banned turns", tables, media=Medium.READING)]
