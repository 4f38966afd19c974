"""Turning volumes for Synchro, in its Universal Traffic Data Format."""

from collections import Counter

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.traffic.results.volumes import Volumes

_COLUMNS = [f"{heading}B{turn}" for heading in "NSEW" for turn in "LTR"]


def format_utdf(count: Volumes) -> tuple[str, str]:
    """Return the volume file, which holds only motor vehicles, and notes that its format cannot hold."""
    if any(len(leg.compass) > 1 for leg in count.scene.legs):
        raise TallycamError("its columns are for legs to the N, E, S and W")
    volumes, quarters = Counter[tuple[int, str]](), count.quarters
    for movement in count.movements:
        volumes.update(
            (quarters.row_at(time_s), movement.code.replace("U", "L")) for time_s in movement.flow.motor_times_s
        )
    rows = ["Turning Movement Count", "15 Minute Counts", ",".join(["DATE", "TIME", "INTID", *_COLUMNS])]
    notes = ["Motor vehicles, as corrected. U-turns are in the left turns. Missing and excluded intervals have no row."]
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
                movement.code.replace("U", "L") for movement in count.movements if quarter.is_excluded(*movement.places)
            }
            cells = [count.scene.intersection, *("" if name in excluded else volumes[row, name] for name in _COLUMNS)]
            rows.append(",".join([f"{moment:%m/%d/%Y,%H%M}", *map(str, cells)]))
        if quarter.flags:
            notes.append(f"{moment:%m/%d/%Y %H%M}: {', '.join(quarter.flags)} ({quarter.covered_s:.0f} s of video)")
    notes += map(str, count.findings)
    corrected = sum(len(movement.flow.events) for movement in count.movements)
    raw = sum(len(movement.flow.raw) for movement in count.movements)
    notes.append(f"All road users' movements: {corrected} as corrected, {raw} raw.")
    return "\r\n".join([*rows, ""]), "\r\n".join([*notes, ""])
