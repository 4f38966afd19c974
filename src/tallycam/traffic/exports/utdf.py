"""Turning volumes for Synchro, in its Universal Traffic Data Format."""

from collections import Counter

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.traffic.results.volumes import Volumes

_COLUMNS = [f"{heading}B{turn}" for heading in "NSEW" for turn in "LTR"]


def format_utdf(count: Volumes) -> tuple[str, str]:
    """The volume file, and the notes for which its format has no room. It holds motor vehicles only."""
    if any(len(leg.compass) > 1 for leg in count.scene.legs):
        raise TallycamError("its columns are for legs to the N, E, S and W")
    volumes, quarters = Counter[tuple[int, str]](), count.quarters
    for movement in count.movements:
        volumes.update((quarters.row_at(s), movement.code.replace("U", "L")) for s in movement.flow.motor_times_s)
    rows = ["Turning Movement Count", "15 Minute Counts", ",".join(["DATE", "TIME", "INTID", *_COLUMNS])]
    notes = ["Motor vehicles, as corrected. U-turns are in the left turns. Intervals with no video have no row."]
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
        if not quarter.is_missing:
            cells = [count.scene.intersection, *(volumes[row, column] for column in _COLUMNS)]
            rows.append(",".join([f"{moment:%m/%d/%Y,%H%M}", *map(str, cells)]))
        if quarter.flags:
            notes.append(f"{moment:%m/%d/%Y %H%M}: {', '.join(quarter.flags)} ({quarter.covered_s:.0f} s of video)")
    notes += map(str, count.findings)
    corrected, raw = (
        sum(len(getattr(movement.flow, kind)) for movement in count.movements) for kind in ("events", "raw")
    )
    notes.append(f"All road users' movements: {corrected} as corrected, {raw} raw.")
    return "\r\n".join([*rows, ""]), "\r\n".join([*notes, ""])
