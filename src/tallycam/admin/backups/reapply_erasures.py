"""Repeating in a backup's register the erasures that were made after the backup."""

from collections import defaultdict
from datetime import date

from sqlalchemy import Connection, delete, select

from tallycam.store import erasure
from tallycam.store.backups.erasure_lists import Tombstone, read_tombstones
from tallycam.store.evidence import delete_reviewed_photos
from tallycam.store.retention import OLD_MARKS, erase_marks_at_once
from tallycam.store.rows import add_rows, now
from tallycam.store.tables import log, people, tombstones


def reapply_erasures(db: Connection, listed_tombstones: set[Tombstone]) -> tuple[list[str], int]:
    """Return the ids of the people who were erased again, and the number whose consent was ended again.

    An erasure is later than the backup if the backup lacks its tombstone, so no two clocks need to agree.
    """
    backup_tombstones = read_tombstones(db)
    later_by_tag = defaultdict(list)
    for tombstone in listed_tombstones - backup_tombstones:
        later_by_tag[tombstone.tag].append(tombstone)
    forgotten, entries = {}, []
    for person in db.execute(select(*people.c["id", "code", "tags"])).all():
        person_tombstones = [tombstone for tag in person.tags.split() for tombstone in later_by_tag.get(tag, ())]
        if any(tombstone.why == "forgotten" for tombstone in person_tombstones):
            forgotten[person.id] = person.code
        elif person_tombstones:
            last = max(person_tombstones, key=lambda tombstone: (tombstone.why == "withdrawn", tombstone.at))
            erasure.end_consent(db, person.id, "expired" if last.why == "expired" else "withdrawn", last.at)
            entries.append({"person_id": person.id, "detail": f"{last.why} since the backup; face data erased"})
    # Even with nobody to erase, this schedules a scrub of the rows that the backup replaces.
    erasure.erase_people(db, forgotten)
    erasure.erase_expired(db)
    if days := [tombstone.tag for tombstone in listed_tombstones - backup_tombstones if tombstone.why == OLD_MARKS]:
        erase_marks_at_once(db, date.fromisoformat(max(days)))
    delete_reviewed_photos(db)
    add_rows(db, log, [{"at": now(), "actor": "tallycam", "action": "consent", **entry} for entry in entries])
    # New tombstones would count against a later backup, made after that person had consented again.
    db.execute(delete(tombstones))
    add_rows(db, tombstones, [tombstone._asdict() for tombstone in backup_tombstones | listed_tombstones])
    return list(forgotten.values()), len(entries)
