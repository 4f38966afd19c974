"""Tags derived from a person's id, so that someone who is lost in a restore and added again gets the same tag."""

import itertools
from collections.abc import Collection

from sqlalchemy import Connection, func, select

from tallycam.store.rows import in_chunks, update_rows
from tallycam.store.tables import people
from tallycam.store.vault import Vault


def add_id_tags(db: Connection, vault: Vault, person_ids: Collection[int]) -> None:
    """Tag people who have just been given their ids.

    An id's earlier holder keeps their tag, and the next gets another.
    """
    if not person_ids:
        return
    used_tags = set((db.scalar(select(func.aggregate_strings(people.c.tags, " "))) or "").split())
    tagged = []
    for chunk in in_chunks(person_ids):
        for person in db.execute(select(*people.c["id", "code", "tags"]).where(people.c.id.in_(chunk))):
            own_tags = person.tags.split()
            candidates = (vault.digest(f"tag {holder} {person.code}") for holder in itertools.count())
            if (
                tag := next(
                    candidate for candidate in candidates if candidate in own_tags or candidate not in used_tags
                )
            ) not in own_tags:
                tagged.append({"id": person.id, "tags": f"{person.tags} {tag}"})
    update_rows(db, people, tagged)
