"""The road users who made a turn that the scene bans. They stay in the turning counts."""

from tallycam.output.report import ReportTable
from tallycam.traffic.events.movements import TURNS
from tallycam.traffic.results.volumes import Volumes


def banned_turns_table(count: Volumes) -> ReportTable:
    """People on foot are not bound by a ban."""
    timeline, rows = count.footage.timeline, []
    turns = [(event, movement) for movement in count.movements if movement.is_banned for event in movement.flow.events]
    for event, movement in sorted(turns, key=lambda turn: turn[0].time_s):
        if event.class_name != "person":
            route = movement.start.name, movement.end.name, TURNS[movement.turn]
            rows.append([event.id, timeline.format_time(event.time_s), *route, count.scene.group(event.class_name)])
    return ReportTable(["id", "time", "from", "to", "turn", "class"], rows)
