"""Roll calls of groups that meet at once, with visitors.

Run `python -m benchmarks.groups`. The composed classes become the groups of one course. In each photo, three of those
present belong to the next group, and so are visitors. No roll call is told its group.
"""

import tempfile
from collections import Counter
from pathlib import Path

import tallycam
from benchmarks.timing import print_rows
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.store.site import Site
from tests.support.datasets import classes

_AT, _VISITORS_PER_PHOTO = "2021-03-01T09:00", 3


def main(site: Site) -> None:
    rooms, counts = classes(), Counter[str]()
    visitors = [set(sorted(room.present)[:_VISITORS_PER_PHOTO]) for room in rooms]
    for room in rooms:
        tallycam.enroll(room.portraits, consent="Benchmark", course="C", site=site)
    for number, room in enumerate(rooms):
        members = (room.present | room.absent) - visitors[number] | visitors[number - 1]
        tallycam.add_to_group("C", f"Lab {number}", members, site=site)
        add_lesson("C", _AT, group=f"Lab {number}", site=site)
    for number, room in enumerate(rooms):
        roll, members_present = tallycam.roll(room.room, course="C", at=_AT, site=site), room.present - visitors[number]
        counts.update(
            {
                "Photos": 1,
                "Photos given to the right group": int(roll.group == f"Lab {number}"),
                "Members in the room": len(members_present),
                "Members marked present": len(members_present & {*roll.present}),
                "Members wrongly absent": len(members_present & {*roll.absent}),
                "Others wrongly present": len({*roll.present} - members_present),
                "Visitors": len(visitors[number]),
                "Visitors offered": len(visitors[number] & {*roll.visitors}),
                "Others wrongly offered": len({*roll.visitors} - visitors[number]),
            }
        )
    print_rows(["What", "Number"], *([name, str(count)] for name, count in counts.items()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Site(Path(folder, "site"), ""))
