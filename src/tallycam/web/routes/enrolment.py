"""Consent, and enrolling portraits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import BackgroundTasks, Body, Form, Request, Response, UploadFile
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Json

from tallycam.attendance.enrolment import consent as consents
from tallycam.attendance.enrolment.enroll import Enrolment, NobodyEnrolledError, enroll
from tallycam.attendance.people.directory import read_person_if_known
from tallycam.attendance.reports.personal_data import consent_form
from tallycam.attendance.roll.class_photos import enroll_stranger
from tallycam.errors import FileError
from tallycam.faces.portrait import SeveralFacesError, read_portrait
from tallycam.input_files import MAX_BYTES
from tallycam.media.frame import Frame
from tallycam.media.photo import Photo
from tallycam.store.site import Site
from tallycam.web.access import REGISTRARS, CurrentSite, CurrentUser, OwnRollCall, RoleRouter
from tallycam.web.face_models import ModelPool, decode_webcam_frame
from tallycam.web.messages import page_text, page_texts
from tallycam.web.rendering import ActionResult, ConfirmationPrompt, render_page
from tallycam.web.transfers import saved_uploads

pages, api, uploads = (
    RoleRouter(REGISTRARS),
    RoleRouter(REGISTRARS, "People"),
    RoleRouter(REGISTRARS, "People", MAX_BYTES),
)


@dataclass(frozen=True)
class PortraitQuestion:
    file: str  # To answer, send the file or its archive again, with its id in `only`.
    candidates: dict[str, str]  # each one's name and id, by id


@dataclass(frozen=True)
class EnrolmentView:
    message: str
    enrolled: list[str]
    refused: list[str]  # each file with its reason
    advice: list[str]
    questions: list[PortraitQuestion]


@dataclass(frozen=True)
class PortraitAdviceView:
    usable: bool
    advice: list[str]


class ConsentForm(BaseModel):
    consent: str  # how it was given
    given_by: str | None = None
    given_on: str | None = None
    until: str | None = None
    purpose: str | None = None
    learning: bool | None = None

    @property
    def terms(self) -> consents.Consent:
        return consents.Consent(self.consent, self.given_by, self.given_on, self.until, self.purpose, self.learning)


class PortraitsForm(ConsentForm):
    """A file's stem is the person's id; so is the folder in a name such as s017/1.jpg. A ZIP holds such files."""

    files: list[UploadFile]
    course: str | None = None
    person: str | None = None
    replace: bool = False
    twins: bool = False
    only: Json[dict[str, str]] | None = None  # an id for each file that a question was asked about
    list_refused: bool = False  # Even if every file is refused, answer with the usual result and not with an error.


class UnknownFaceForm(ConsentForm):
    face: int
    person: str


@pages.get("/enrol")
def enrol_page(request: Request) -> Response:
    return render_page(request, "enrol")


@pages.get("/consent-form")
def consent_form_page(
    site: CurrentSite, id: str = "", course: str = "", organisation: str = "", contact: str = "", purpose: str = ""
) -> Response:
    options = {"course": course or None, "organisation": organisation or None, "contact": contact or None}
    return HTMLResponse(consent_form([id] if id else (), **options, purpose=purpose, site=site))


@api.post("/api/person/consent")
def give_consent(id: str, form: ConsentForm, site: CurrentSite, user: CurrentUser) -> ActionResult:
    consents.give_consent([id], form.terms, by=user.name, site=site)
    return ActionResult("The consent is recorded.")


@api.delete("/api/person/consent")
def withdraw_consent(id: str, site: CurrentSite, user: CurrentUser, tasks: BackgroundTasks) -> ActionResult:
    consents.record_withdrawal(site, id, by=user.name)
    tasks.add_task(site.purge_expired)
    return ActionResult("Their face data is erased. Their marks stay.")


@uploads.post("/api/enrolments")
def enrol(form: Annotated[PortraitsForm, Form()], site: CurrentSite, user: CurrentUser) -> EnrolmentView:
    options = form.model_dump(include={"course", "person", "replace", "twins"})
    with saved_uploads(site, form.files) as (folder, _):
        only = {folder / name: code for name, code in (form.only or {}).items()}
        try:
            result = enroll(folder, consent=form.terms, only=only or None, **options, by=user.name, site=site)
        except NobodyEnrolledError as error:
            if not (error.result.questions or form.list_refused):
                raise
            result = error.result
        return _enrolment_view(result, site)


@api.get("/api/lessons/{lesson_id}/roll-calls/{number}/strangers")
def ask_to_enrol_stranger(_: OwnRollCall, person: str, site: CurrentSite) -> ConfirmationPrompt:
    """Says who has the id, since a mistyped id would give the face to someone else."""
    description = read_person_if_known(site, person) or f"a new person with the id {person}"
    return ConfirmationPrompt(f"Enrol this face as {description}?")


@api.post("/api/lessons/{lesson_id}/roll-calls/{number}/strangers")
def enrol_stranger(call: OwnRollCall, form: UnknownFaceForm, site: CurrentSite, user: CurrentUser) -> EnrolmentView:
    """Enrol an unknown face of a photo that is still kept, and mark them present."""
    return _enrolment_view(
        enroll_stranger(call, form.face, form.person, consent=form.terms, by=user.name, site=site), site
    )


def _enrolment_view(result: Enrolment, site: Site) -> EnrolmentView:
    advice = [page_text(f"{path}: {'; '.join(tips)}", site.folder) for path, tips in result.advice.items()]
    message = f"Enrolled {len(result.enrolled):,} {'person' if len(result.enrolled) == 1 else 'people'}."
    refused = page_texts((error.message for error in result.refused if error.path not in result.questions), site.folder)
    questions = [
        PortraitQuestion(page_text(str(path), site.folder), {person.code: str(person) for person in people})
        for path, people in result.questions.items()
    ]
    return EnrolmentView(message, sorted(result.enrolled), refused, advice, questions)


@api.post("/api/enrolments/advice")
def advise(jpeg: Annotated[bytes, Body(media_type="image/jpeg")], request: Request) -> PortraitAdviceView:
    """How a webcam's frame would do as a portrait. Nothing is kept."""
    photo = Photo(Path("The picture"), Frame(decode_webcam_frame(jpeg)))
    pool: ModelPool = request.app.state.models
    with pool.borrowed() as models:
        try:
            return PortraitAdviceView(True, read_portrait(photo, models.cache.get_models().detector).advice)
        except SeveralFacesError:
            return PortraitAdviceView(False, ["the picture shows two faces: only one person should be in view"])
        except FileError as error:
            return PortraitAdviceView(False, [f"the picture {error.reason}"])
