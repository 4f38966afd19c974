"""The kiosks that the register knows. Each is a token, which says where the kiosk stands."""

from typing import Any

from tallycam.admin import tokens
from tallycam.admin.accounts import User
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.sheet import Mark
from tallycam.attendance.people.lookup import find_course
from tallycam.attendance.people.places import find_room
from tallycam.attendance.roll.kiosk import KioskPlace, check_in_face, record_failed_attempt
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.boxes import Pixels
from tallycam.errors import NotFoundError, TallycamError
from tallycam.store.changes import changing
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.text import clean_code


def list_kiosks(site: Site) -> list[dict[str, Any]]:
    with site.reading() as db:
        return tokens.list_tokens(db, "kiosk", None)


def add_kiosk(
    site: Site,
    label: str,
    *,
    room: str | None = None,
    campus: str | None = None,
    course: str | None = None,
    door: str | None = None,
    ask_id: bool = False,
    by: str,
) -> str:
    """Returns the kiosk's token."""
    label = clean_code(label, "kiosk's name")
    if bool(door) == bool(room or course):
        raise TallycamError("Give the kiosk a room or a course, or else a door.")
    with changing(site, by) as change:
        if room:
            find_room(change.db, room, campus)
        if course:
            find_course(change.db, course)
        change.log("kiosk", f"{label} added")
        options = {"room": room, "campus": campus, "course": course, "door": door, "ask_id": ask_id}
        return tokens.issue(change.db, "kiosk", None, label, options)


def remove_kiosk(site: Site, kiosk_id: int, *, by: str) -> None:
    with changing(site, by) as change:
        if not tokens.revoke(change.db, id=kiosk_id, kind="kiosk"):
            raise NotFoundError("There is no such kiosk.")
        change.log("kiosk", "a kiosk was removed")


def _kiosk_place(kiosk: User) -> KioskPlace:
    return KioskPlace(kiosk.place["room"], kiosk.place["campus"], kiosk.place["course"])


def read_current_lessons(site: Site, kiosk: User) -> list[Lesson]:
    """The lessons that the kiosk can mark now. A door's screen marks none."""
    with site.reading() as db:
        return [] if kiosk.place["door"] else _kiosk_place(kiosk).lessons_near(db, now())


def check_attempt(site: Site, kiosk: User, typed_id: str | None) -> str | None:
    """Refuse an attempt that cannot lead to a mark. Returns the claimed id, if the kiosk asks for one."""
    if kiosk.place["ask_id"] and not typed_id:
        raise TallycamError("Give your id first.")
    if not read_current_lessons(site, kiosk):
        raise TallycamError("There is no lesson here now.")
    return typed_id if kiosk.place["ask_id"] else None


def finish_attempt(
    site: Site, kiosk: User, crop: Pixels | None, models: FaceModels, *, passed: bool, claimed: str | None
) -> Mark | None:
    """Mark the person if they `passed` the challenge and are recognised. Otherwise record a failed attempt."""
    when, place, by = now(), _kiosk_place(kiosk), f"kiosk {kiosk.name}"
    if (
        passed
        and crop is not None
        and (mark := check_in_face(crop, when, place, models, claimed=claimed, by=by, site=site))
    ):
        return mark
    record_failed_attempt(crop, when, place, models, claimed=claimed, by=by, site=site)
    return None
