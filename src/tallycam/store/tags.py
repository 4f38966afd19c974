"""Tags that follow from an id, so that someone who is lost by a restore and added again has their tag again."""

import itertools
from collections.abc import Collection

from sqlalchemy import Connection, func, select

from tallycam.store.rows import in_chunks, update_rows
from tallycam.store.tables import people
from tallycam.store.vault import Vault


def add_id_tags(db: Connection, vault: Vault, person_ids: Collection[int]) -> None:
    """For people who have just got their ids. An id's earlier holder keeps its tag, and the next gets another."""
    if not person_ids:
        return
    taken = set((db.scalar(select(func.aggregate_strings(people.c.tags, " "))) or "").split())
    tagged = []
    for chunk in in_chunks(person_ids):
        for person in db.execute(select(*people.c["id", "code", "tags"]).where(people.c.id.in_(chunk))):
            own = person.tags.split()
            in_turn = (vault.digest(f"tag {holder} {person.code}") for holder in itertools.count())
            if (tag := next(one for one in in_turn if one in own or one not in taken)) not in own:
                tagged.append({"id": person.id, "tags": f"{person.tags} {tag}"})
    update_rows(db, people, tagged)
