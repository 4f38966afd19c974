"""The site's connection to its Moodle: the address, and the token, which is stored encrypted."""

import re
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, exists, func, select

from tallycam.attendance.lms.moodle.client import MoodleClient, MoodleError
from tallycam.attendance.lms.moodle.comparison import MarkState
from tallycam.attendance.lms.moodle.service import FUNCTIONS, MoodleService
from tallycam.errors import ConflictError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import changing
from tallycam.store.identity import database_identity
from tallycam.store.moodle_tables import moodle_links, moodle_marks
from tallycam.store.rows import read_fact, write_fact
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import facts, marks

_FACT = "moodle"
_TOKEN_PURPOSE = "Moodle token"
_CONNECT_HINT = Hint(
    cli="Run `tallycam moodle connect`.", web="An admin can connect it under Settings.", python="Call `connect_moodle`."
)
PAUSED = Message(
    "This site has been restored, copied or moved, so it sends nothing to Moodle until it is connected again.",
    _CONNECT_HINT,
)


@dataclass(frozen=True)
class MoodleConnection:
    address: str
    site_name: str
    user_id: int  # the token's user, whom Moodle records as having taken the attendance
    user_name: str
    is_paused: bool = False


def read_connection(db: Connection) -> MoodleConnection | None:
    if not (stored := read_fact(db, _FACT)):
        return None
    is_paused = not stored["sealed_token"] or stored["database"] != database_identity(db)
    return MoodleConnection(**stored["connection"] | {"is_paused": is_paused})


def open_service(site: Site) -> tuple[MoodleService, MoodleConnection]:
    with site.reading() as db:
        connection, stored = read_connection(db), read_fact(db, _FACT)
    if connection is None:
        raise TallycamError(Message("This site is not connected to Moodle.", _CONNECT_HINT))
    if connection.is_paused:
        raise TallycamError(PAUSED)
    token = site.vault.open(bytes.fromhex(stored["sealed_token"]), _TOKEN_PURPOSE).decode()
    return MoodleService(MoodleClient(connection.address, token)), connection


def connect_moodle(address: str, token: str, *, by: str | None = None, site: SiteFolder = None) -> MoodleConnection:
    """Check a web-service token, and store it. A new token for the same address keeps the courses' links."""
    if not re.fullmatch(r"[0-9A-Za-z]{16,128}", token := token.strip()):
        raise TallycamError("That is not a Moodle token. A token is usually 32 letters and digits.")
    client = MoodleClient(address, token)
    info = MoodleService(client).read_site_info()
    available = {function.name for function in info.functions}
    if missing := [name for name in FUNCTIONS if name not in available]:
        raise MoodleError(f"The token's service lacks these functions. Add them in Moodle: {', '.join(missing)}")
    connection = MoodleConnection(client.address, info.sitename, info.userid, info.fullname)
    with changing(site, by) as change:
        db, old = change.db, read_connection(change.db)
        if old and old.address != client.address and db.scalar(select(func.count()).select_from(moodle_links)):
            raise ConflictError(
                f"Courses are linked to the Moodle at {old.address}, and their ids may mean other courses at "
                f"{client.address}. Disconnect first, and link them again afterwards."
            )
        sealed_token = change.vault.seal(token.encode(), _TOKEN_PURPOSE).hex()
        stored = {"connection": asdict(connection), "sealed_token": sealed_token}
        write_fact(db, _FACT, stored | {"database": database_identity(db)})
        db.execute(moodle_links.update().where(moodle_links.c.retry_at.is_not(None)).values(retry_at=change.at))
        change.log("moodle", f"connected to {client.address}")
    return connection


def delete_connection(db: Connection) -> bool:
    return bool(db.execute(delete(facts).filter_by(name=_FACT)).rowcount)


def drop_token(db: Connection) -> bool:
    """Returns whether the site is connected."""
    if stored := read_fact(db, _FACT):
        write_fact(db, _FACT, stored | {"sealed_token": None})
    return bool(stored)


def pause_moodle(db: Connection) -> list[str]:
    """For a register that is being restored. Returns a notice, if it was connected.

    Its token may have been given up since. Marks that were waiting may have been sent and corrected since, so they
    lose the right to replace what Moodle holds.
    """
    if not drop_token(db):
        return []
    has_changed = exists().where(
        marks.c.lesson_id == moodle_marks.c.lesson_id,
        marks.c.person_id == moodle_marks.c.person_id,
        marks.c.status.is_distinct_from(moodle_marks.c.status),
    )
    db.execute(delete(moodle_marks).where(has_changed | (moodle_marks.c.state == MarkState.SENDING)))
    db.execute(moodle_links.update().values(compared_at=None, lease=None, lease_expires_at=None))
    return [PAUSED]
