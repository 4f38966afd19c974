"""Turning volumes for Synchro, in its Universal Traffic Data Format."""

from collections import Counter
from collections.abc import Sequence

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.traffic.events.movements import bend_between, heading_from
from tallycam.traffic.results.volumes import Movement, Volumes

_APPROACHES, _DIAGONAL_APPROACHES = ("NB", "SB", "EB", "WB"), ("NE", "NW", "SE", "SW")
_TURNS = ("L2", "L", "T", "R", "R2")


def format_utdf(count: Volumes) -> tuple[str, str]:
    """Return the volume file, which holds only motor vehicles, and notes that its format cannot hold."""
    movement_columns = [_choose_column(movement, count.movements) for movement in count.movements]
    is_diagonal = any(len(leg.compass) > 1 for leg in count.scene.legs)
    columns = [
        approach + turn
        for approach in _APPROACHES + _DIAGONAL_APPROACHES * is_diagonal
        for turn in _TURNS
        if len(turn) == 1 or approach + turn in movement_columns
    ]
    volumes, quarters = Counter[tuple[int, str]](), count.quarters
    for movement, column in zip(count.movements, movement_columns, strict=True):
        volumes.update((quarters.row_at(time_s), column) for time_s in movement.flow.motor_times_s)
    rows = ["Turning Movement Count", "15 Minute Counts", ",".join(["DATE", "TIME", "INTID", *columns])]
    notes = ["Motor vehicles, as corrected. U-turns are in the left turns. Missing and excluded intervals have no row."]
    if is_diagonal:
        notes += [
            f"{column}: from {movement.start.name} to {movement.end.name}"
            for movement, column in zip(count.movements, movement_columns, strict=True)
        ]
    for row, quarter in enumerate(quarters):
        moment = count.footage.timeline.to_datetime(quarter.start_s + 0.5)
        if moment is None:
            raise TallycamError(
                Message(
                    "it needs the date and time.",
                    Hint(
                        cli="Give them with --start.",
                        web="Give them under “Videos”, in “Times”.",
                        python="Give them as `start`.",
                    ),
                )
            )
        if quarter.is_usable():
            excluded = {
                column
                for movement, column in zip(count.movements, movement_columns, strict=True)
                if quarter.is_excluded(*movement.places)
            }
            cells = [count.scene.intersection, *("" if name in excluded else volumes[row, name] for name in columns)]
            rows.append(",".join([f"{moment:%m/%d/%Y,%H%M}", *map(str, cells)]))
        if quarter.flags:
            notes.append(f"{moment:%m/%d/%Y %H%M}: {', '.join(quarter.flags)} ({quarter.covered_s:.0f} s of video)")
    notes += map(str, count.findings)
    corrected = sum(len(movement.flow.events) for movement in count.movements)
    raw = sum(len(movement.flow.raw) for movement in count.movements)
    notes.append(f"All road users' movements: {corrected} as corrected, {raw} raw.")
    return "\r\n".join([*rows, ""]), "\r\n".join([*notes, ""])


def _choose_column(movement: Movement, movements: Sequence[Movement]) -> str:
    """Where an approach has two left or two right turns, the sharper is `L2` or `R2`. A third is added to that."""
    approach, turn = heading_from(movement.start)[:2], movement.turn.replace("U", "L")
    has_gentler_turn = movement.turn in "LR" and any(
        (other.start, other.turn) == (movement.start, movement.turn)
        and abs(bend_between(other.start, other.end)) < abs(bend_between(movement.start, movement.end))
        for other in movements
    )
    return approach + turn + "2" * has_gentler_turn
