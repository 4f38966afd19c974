"""Check-ins by code that a teacher should look at. None of these signs is proof, so none changes a mark."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, select

from tallycam.attendance.marks.rules import CODE_CHECK_IN
from tallycam.attendance.marks.verdicts import read_verdicts
from tallycam.attendance.people.lookup import Person
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.store.site import Site
from tallycam.store.student_tables import code_check_ins
from tallycam.store.tables import findings, marks, people, roll_calls

# A network is the room's if at least this many students, and this share of them, checked in from it.
_MIN_ROOM_CHECK_INS, _MIN_ROOM_SHARE = 5, 0.9
_MAX_STUDENTS_AT_ONE_PHONE = 3  # More students at one address are probably on the same Wi-Fi.


class CheckInDoubt(StrEnum):
    REFUSED = "refused"
    TRIED_FOR_ANOTHER = "tried_for_another"
    NOT_IN_PHOTO = "not_in_photo"
    SHARED_DEVICE = "shared_device"
    NEW_DEVICE = "new_device"
    SHARED_ADDRESS = "shared_address"
    OTHER_NETWORK = "other_network"

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    CheckInDoubt.REFUSED: "Was refused on a device that had already checked in someone else.",
    CheckInDoubt.TRIED_FOR_ANOTHER: "Their device then tried to check in someone else.",
    CheckInDoubt.NOT_IN_PHOTO: "A good photo of the room, taken afterwards, does not show them.",
    CheckInDoubt.SHARED_DEVICE: "Used a device that another student has also used.",
    CheckInDoubt.NEW_DEVICE: "Used a different device or browser than before.",
    CheckInDoubt.SHARED_ADDRESS: "Had the same network address as one or two others, as two browsers on a phone would.",
    CheckInDoubt.OTHER_NETWORK: "Was not on the network that nearly all the others used.",
}


@dataclass(frozen=True)
class CheckInSource:
    person_id: int
    device: str
    network: str
    refused: bool = False
    new_device: bool = False
    shared_device: bool = False


@dataclass(frozen=True)
class DoubtfulCheckIn:
    person: Person
    doubts: list[CheckInDoubt]  # the strongest first
    status_if_here: str


def list_doubtful_check_ins(site: Site, lesson: Lesson) -> list[DoubtfulCheckIn]:
    """A student is left out once a person has decided their mark."""
    source_columns = code_check_ins.c["person_id", "device", "network", "refused", "new_device", "shared_device"]
    query = select(*source_columns).join(roll_calls).where(roll_calls.c.lesson_id == lesson.id)
    undecided = select(*people.c["id", "code", "name"], marks.c.status).join(marks)
    undecided = undecided.where(marks.c.lesson_id == lesson.id, marks.c.counts, marks.c.decided_by.is_(None))
    with site.reading() as db:
        if not (sources := [CheckInSource(**row) for row in db.execute(query).mappings()]):
            return []
        doubts = find_doubts(sources, _read_missing_from_photos(db, lesson))
        rows = db.execute(undecided.where(people.c.id.in_(doubts)).order_by(people.c.code))
        doubtful = [
            DoubtfulCheckIn(
                Person(row.id, row.code, row.name), doubts[row.id], "late" if row.status == "late" else "present"
            )
            for row in rows
        ]
    return sorted(doubtful, key=lambda check_in: list(CheckInDoubt).index(check_in.doubts[0]))


def find_doubts(sources: Sequence[CheckInSource], missing_ids: Collection[int] = ()) -> dict[int, list[CheckInDoubt]]:
    """The doubts by person. `missing_ids` are those whom a photo should have shown and did not."""
    accepted = [source for source in sources if not source.refused]
    refused_devices = {source.device for source in sources if source.refused}
    students = len({source.person_id for source in accepted})
    by_network = Counter(network for network, _ in {(source.network, source.person_id) for source in accepted})
    busiest = max(by_network.values(), default=0)
    has_room_network = busiest >= max(_MIN_ROOM_CHECK_INS, _MIN_ROOM_SHARE * students)
    doubts = defaultdict[int, set[CheckInDoubt]](set)
    for source in sources:
        if source.refused:
            doubts[source.person_id].add(CheckInDoubt.REFUSED)
            continue
        at_address = by_network[source.network]
        signs = {
            CheckInDoubt.TRIED_FOR_ANOTHER: source.device in refused_devices,
            CheckInDoubt.NOT_IN_PHOTO: source.person_id in missing_ids,
            CheckInDoubt.SHARED_DEVICE: source.shared_device,
            CheckInDoubt.NEW_DEVICE: source.new_device,
            CheckInDoubt.SHARED_ADDRESS: 1 < at_address <= _MAX_STUDENTS_AT_ONE_PHONE and 2 * at_address < students,
            CheckInDoubt.OTHER_NETWORK: has_room_network and at_address < busiest,
        }
        doubts[source.person_id].update(doubt for doubt, applies in signs.items() if applies)
    return {person: [doubt for doubt in CheckInDoubt if doubt in own] for person, own in doubts.items() if own}


def _read_missing_from_photos(db: Connection, lesson: Lesson) -> set[int]:
    """Those whom a photo without doubts missed after their check-in, and whom no camera saw."""
    good_photos = [
        number for number, verdict in read_verdicts(db, lesson).items() if verdict.photo and not verdict.doubts
    ]
    check_in_calls = roll_calls.alias()
    checked_in_earlier = (
        select(code_check_ins.c.id)
        .join_from(code_check_ins, check_in_calls)
        .where(
            check_in_calls.c.lesson_id == lesson.id,
            code_check_ins.c.person_id == findings.c.person_id,
            code_check_ins.c.at <= roll_calls.c.taken_at,
        )
    )
    in_lesson = select(findings.c.person_id).join(roll_calls).where(roll_calls.c.lesson_id == lesson.id)
    missed = in_lesson.where(
        roll_calls.c.id.in_(good_photos), findings.c.outcome == "absent", checked_in_earlier.exists()
    )
    seen = in_lesson.where(roll_calls.c.kind != CODE_CHECK_IN, findings.c.outcome.in_(("present", "review")))
    return set(db.scalars(missed)) - set(db.scalars(seen))
