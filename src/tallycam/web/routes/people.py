"""The registrar's work: rosters, people, their consent and their portraits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, Form, Request, Response, UploadFile
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from sqlalchemy import Select, select

from tallycam.attendance import consent as consents
from tallycam.attendance import people as records
from tallycam.attendance.class_photos import enroll_stranger
from tallycam.attendance.enrolment import Enrolment, enroll
from tallycam.attendance.lookup import find_person, has_face
from tallycam.attendance.reports.lists import consent_list
from tallycam.attendance.reports.personal import consent_form, export_person
from tallycam.attendance.rosters.importing import RosterChanges, import_roster
from tallycam.attendance.spreadsheets import Reading, named_columns
from tallycam.attendance.uploads import MAX_BYTES
from tallycam.errors import FileError
from tallycam.faces.portrait import read_portrait
from tallycam.live import forgetting
from tallycam.media.frame import Frame
from tallycam.media.photo import Photo
from tallycam.store.evidence import read_portraits
from tallycam.store.site import Site
from tallycam.store.tables import campuses, courses, memberships, people
from tallycam.web.access import REGISTRARS, Area, Me, Number, OwnLesson, TheSite
from tallycam.web.face_models import camera_pixels
from tallycam.web.rendering import Done, address, page
from tallycam.web.routes.lessons import own_roll_call
from tallycam.web.transfers import download, picture, received, scratch
from tallycam.web.wording import all_for_browser, for_browser

pages, api, uploads = Area(REGISTRARS), Area(REGISTRARS, "People"), Area(REGISTRARS, "People", MAX_BYTES)

_SHOWN = 100


@dataclass(frozen=True)
class PersonView:
    id: str
    name: str | None
    email: str | None
    username: str | None
    campus: str | None
    by_hand: str | None
    enrolled: bool


@dataclass(frozen=True)
class Enrolled:
    message: str
    enrolled: list[str]
    refused: list[str]  # each file with its reason
    advice: list[str]


@dataclass(frozen=True)
class Advice:
    usable: bool
    advice: list[str]


class Details(BaseModel):
    """What is left out stays as it is, and "" clears it."""

    name: str | None = None
    email: str | None = None
    username: str | None = None
    campus: str | None = None
    by_hand: str | None = None
    new_id: str | None = None


class Terms(BaseModel):
    consent: str  # how it was given
    given_by: str | None = None
    given_on: str | None = None
    until: str | None = None
    purpose: str | None = None

    @property
    def terms(self) -> consents.Consent:
        return consents.Consent(self.consent, self.given_by, self.given_on, self.until, self.purpose)


class Portraits(Terms):
    """A file's stem is the person's id; so is the folder in a name such as s017/1.jpg."""

    files: list[UploadFile]
    course: str | None = None
    person: str | None = None
    replace: bool = False
    twins: bool = False


class Stranger(Terms):
    face: int
    person: str


class Spreadsheet(BaseModel):
    file: UploadFile
    course: str | None = None
    column: list[str] = []  # each as MEANING=HEADER
    sheet: str | None = None
    encoding: str | None = None
    day_first: bool | None = None

    @property
    def reading(self) -> Reading:
        return Reading(named_columns(self.column), self.sheet, self.encoding, self.day_first)


class RosterFile(Spreadsheet):
    drop: bool | None = None  # whether members whom the file leaves out are taken off
    dry_run: bool = False


_PEOPLE: Select[*tuple[Any, ...]] = select(
    *people.c["code", "name", "email", "username"], campuses.c.code, people.c.by_hand, has_face()
).outerjoin_from(people, campuses)


@pages.get("/people")
def people_page(request: Request, site: TheSite, q: str = "") -> Response:
    found = list_people(site, q, _SHOWN + 1)
    return page(request, "people", people=found[:_SHOWN], has_more=len(found) > _SHOWN)


@pages.get("/person")
def person_page(request: Request, id: str, site: TheSite) -> Response:
    stays = select(*courses.c["code", "title"], *memberships.c["first_day", "last_day"]).join(memberships)
    with site.reading() as db:
        taken = db.execute(stays.where(memberships.c.person_id == find_person(db, id).id)).all()
    return page(
        request, "person", person=read_person(id, site), stays=taken, consents=consent_list(id, site=site).table
    )


@pages.get("/roster")
def roster_page(request: Request) -> Response:
    return page(request, "roster")


@pages.get("/enrol")
def enrol_page(request: Request) -> Response:
    return page(request, "enrol")


@pages.get("/consent-form")
def consent_form_page(
    site: TheSite, id: str = "", course: str = "", organisation: str = "", contact: str = ""
) -> Response:
    named = {"course": course or None, "organisation": organisation or None, "contact": contact or None}
    return HTMLResponse(consent_form([id] if id else (), **named, site=site))


@uploads.post("/api/roster")
def import_roster_file(sent: Annotated[RosterFile, Form()], site: TheSite, user: Me) -> RosterChanges:
    """A CSV or XLSX file, or a OneRoster zip. It goes in whole or not at all; `dry_run` is the preview."""
    how: dict[str, Any] = {"course": sent.course, "drop": sent.drop, "dry_run": sent.dry_run, "reading": sent.reading}
    with received(site, [sent.file]) as (_, (path,)):
        changes = import_roster(path, **how, by=user.name, site=site)
    changes.notices = all_for_browser(changes.notices, site)
    return changes


@api.get("/api/people")
def list_people(site: TheSite, q: str = "", limit: int = 100_000) -> list[PersonView]:
    """`q` is a part of an id or a name."""
    named = people.c.code.icontains(q, autoescape=True) | people.c.name.icontains(q, autoescape=True)
    with site.reading() as db:
        rows = db.execute(_PEOPLE.where(named).order_by(people.c.code).limit(min(max(limit, 0), 10**6)))
        return [PersonView(*row) for row in rows]


@api.get("/api/person")
def read_person(id: str, site: TheSite) -> PersonView:
    with site.reading() as db:
        return PersonView(*db.execute(_PEOPLE.where(people.c.id == find_person(db, id).id)).one())


@api.post("/api/people")
def add_person(id: Annotated[str, Body()], site: TheSite, user: Me, name: Annotated[str | None, Body()] = None) -> Done:
    records.set_person(id, add=True, name=name, by=user.name, site=site)
    return Done(f"Added {id}.", location=address("/person", id=id))


@api.patch("/api/person")
def change_person(id: str, details: Details, site: TheSite, user: Me) -> Done:
    before = read_person(id, site)
    if details.campus == (before.campus or ""):
        details.campus = None
    doors = forgetting.change_person(id, **details.model_dump(), by=user.name, site=site)
    return Done("Saved.", _closed(doors, id), address("/person", id=details.new_id or before.id))


def _closed(doors: list[str], person: str) -> list[str]:
    return [f"The door {door} no longer admits {person}." for door in doors]


@api.delete("/api/person")
def forget(id: str, site: TheSite, user: Me) -> Done:
    """Erase their face, their consent and their marks for good."""
    return Done(f"Erased {id}.", _closed(forgetting.forget(id, by=user.name, site=site), id), "/people")


@api.post("/api/person/merge")
def merge(id: str, into: Annotated[str, Body(embed=True)], site: TheSite, user: Me) -> Done:
    doors = forgetting.merge(id, into, by=user.name, site=site)
    return Done(f"Merged {id} into {into}.", _closed(doors, id), address("/person", id=into))


@api.post("/api/person/export", response_class=Response)
def export(id: str, site: TheSite, user: Me) -> Response:
    """A zip of everything that is held about them."""
    with scratch(site) as folder:
        export_person(id, folder / "data.zip", by=user.name, site=site)
        return download(folder / "data.zip", f"{id}.zip")


@api.get("/api/person/portrait", response_class=Response)
def portrait(id: str, site: TheSite) -> Response:
    with site.reading() as db:
        return picture(next((jpeg for jpeg, _ in read_portraits(db, site.vault, find_person(db, id).id)), None))


@api.post("/api/person/consent")
def give_consent(id: str, given: Terms, site: TheSite, user: Me) -> Done:
    consents.give_consent([id], given.terms, by=user.name, site=site)
    return Done("The consent is recorded.")


@api.delete("/api/person/consent")
def withdraw_consent(id: str, site: TheSite, user: Me) -> Done:
    consents.withdraw_consent(id, by=user.name, site=site)
    return Done("Their face data is erased. Their marks stay.")


@uploads.post("/api/enrolments")
def enrol(sent: Annotated[Portraits, Form()], site: TheSite, user: Me) -> Enrolled:
    how = sent.model_dump(include={"course", "person", "replace", "twins"})
    with received(site, sent.files) as (folder, _):
        return _enrolled(enroll(folder, consent=sent.terms, **how, by=user.name, site=site), site)


@api.post("/api/lessons/{lesson_id}/roll-calls/{number}/strangers")
def enrol_stranger(lesson: OwnLesson, number: Number, sent: Stranger, site: TheSite, user: Me) -> Enrolled:
    """Enrol an unknown face of a photo that is still kept, and mark them present."""
    who = (own_roll_call(lesson, number, site), sent.face, sent.person)
    return _enrolled(enroll_stranger(*who, consent=sent.terms, by=user.name, site=site), site)


def _enrolled(result: Enrolment, site: Site) -> Enrolled:
    advice = [for_browser(f"{path}: {'; '.join(its)}", site) for path, its in result.advice.items()]
    message = f"Enrolled {len(result.enrolled):,} {'person' if len(result.enrolled) == 1 else 'people'}."
    return Enrolled(message, sorted(result.enrolled), all_for_browser(result.refused, site), advice)


@api.post("/api/enrolments/advice")
def advise(jpeg: Annotated[bytes, Body(media_type="image/jpeg")], request: Request) -> Advice:
    """How a webcam's frame would do as a portrait. Nothing is kept."""
    photo = Photo(Path("The picture"), Frame(camera_pixels(jpeg)))
    with request.app.state.models.borrowed() as models:
        try:
            return Advice(True, read_portrait(photo, models.methods.finder).advice)
        except FileError as error:
            return Advice(False, [f"the picture {error.reason.partition(';')[0]}"])
