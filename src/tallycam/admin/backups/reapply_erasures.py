"""Doing to a backup's register what has been erased since."""

from collections import defaultdict

from sqlalchemy import Connection, delete, select

from tallycam.store import erasure
from tallycam.store.backups.erasure_lists import Tombstone, read_tombstones
from tallycam.store.evidence import delete_reviewed_photos
from tallycam.store.rows import add_rows, now
from tallycam.store.tables import log, people, tombstones


def reapply_erasures(db: Connection, known: set[Tombstone]) -> tuple[list[str], int]:
    """Returns the ids of the people who were forgotten again, and the number whose consent was ended again.

    What happened since is what the backup has no tombstone for, so no two clocks need to agree.
    """
    own = read_tombstones(db)
    since = defaultdict(list)
    for stone in known - own:
        since[stone.tag].append(stone)
    forgotten, entries = {}, []
    for person in db.execute(select(*people.c["id", "code", "tags"])).all():
        theirs = [stone for tag in person.tags.split() for stone in since.get(tag, ())]
        if any(stone.why == "forgotten" for stone in theirs):
            forgotten[person.id] = person.code
        elif theirs:
            last = max(theirs, key=lambda stone: (stone.why == "withdrawn", stone.at))
            erasure.end_consent(db, person.id, "expired" if last.why == "expired" else "withdrawn", last.at)
            entries.append({"person_id": person.id, "detail": f"{last.why} since the backup; face data erased"})
    erasure.erase_people(db, forgotten)  # Even with nobody, it has the rows that the backup replaces scrubbed.
    erasure.erase_expired(db)
    delete_reviewed_photos(db)
    add_rows(db, log, [{"at": now(), "actor": "tallycam", "action": "consent", **entry} for entry in entries])
    # New tombstones would count against a later backup, made after that person had consented again.
    db.execute(delete(tombstones))
    add_rows(db, tombstones, [stone._asdict() for stone in own | known])
    return list(forgotten.values()), len(entries)
