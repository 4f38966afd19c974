"""Joining a register as a campus box, reading the status of the link, and leaving."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from tallycam.errors import TallycamError, file_errors
from tallycam.live.campus.link import CAMPUS_FOLDER, LINK_FILE, ServerLink
from tallycam.live.campus.replica import LinkStatus, RegisterReplica
from tallycam.live.config import config_path, list_cameras
from tallycam.live.watch_lock import watch_lock
from tallycam.messages import Hint, Message
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import people


def join(url: str, token: str, *, fingerprint: str | None = None, site: SiteFolder = None) -> LinkStatus:
    """Take a first lease from the server at `url`. Joining again changes the address or token, and keeps the queue."""
    link = ServerLink(url.rstrip("/"), token.strip(), fingerprint, list_cameras(site=site))
    with _open_stopped_site(site) as opened:
        with opened.reading() as db:
            if opened.url or db.scalar(select(people.c.id).limit(1)):
                raise TallycamError(
                    Message(f"{opened.folder} has a register of its own.", Hint(cli="Give the box another --site."))
                )
        link.lease("")  # A mistake in the address or the token leaves the site as it was.
        replica = RegisterReplica(opened.folder)
        link.save(opened.folder)
        replica.renew(link)
        replica.save_link_error("")
        return replica.status()


def read_link_status(*, site: SiteFolder = None) -> LinkStatus | None:
    """Return None if the cameras use the site's own register."""
    folder = config_path(site=site).parent  # The site itself is not opened, because its database may be unreachable.
    return RegisterReplica(folder).status() if (folder / CAMPUS_FOLDER).is_dir() else None


def leave(*, discard: bool = False, site: SiteFolder = None) -> None:
    """Erase the token and the leased data.

    This is refused while marks are queued. If any sightings have been set aside, it needs `discard`.
    """
    with _open_stopped_site(site) as opened:
        if not (opened.folder / LINK_FILE).exists():
            raise TallycamError(f"{opened.folder} is not a campus box.")
        replica = RegisterReplica(opened.folder)
        if replica.queue.first():
            raise TallycamError(
                Message(
                    "Marks are still queued.", Hint(cli="Run `tallycam watch` with the link up until they are sent.")
                )
            )
        if not discard and (status := replica.status()).set_aside:
            raise TallycamError(
                Message(
                    f"Sightings that never reached the register would be lost: {status.set_aside} set aside. "
                    f"{status.refusal}",
                    Hint(cli="`tallycam watch` tries to send them again. To leave without them, add --discard."),
                )
            )
        replica.end_lease("It has left.")
        with file_errors(opened.folder, "written"):
            shutil.rmtree(opened.folder / CAMPUS_FOLDER)


@contextmanager
def _open_stopped_site(site: SiteFolder) -> Iterator[Site]:
    opened = Site.open(site)
    with watch_lock(opened.folder):
        yield opened
