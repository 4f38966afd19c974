"""The functions of Moodle that Tallycam calls, and the parts of their answers that it reads."""

from functools import cache
from html import unescape
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError

from tallycam.attendance.lms.moodle.client import MoodleClient, MoodleError, MoodleRefusedError
from tallycam.text import MAX_CODE_LENGTH, MAX_TEXT_LENGTH, clean_text

FUNCTIONS = (
    "core_webservice_get_site_info",
    "core_course_get_courses_by_field",
    "core_course_get_contents",
    "core_enrol_get_enrolled_users",
    "mod_attendance_get_sessions",
    "mod_attendance_get_session",
    "mod_attendance_add_session",
    "mod_attendance_update_user_status",
)
PAGE_SIZE, PAGE_OVERLAP = 200, 10
MAX_USERS = 50_000  # on one course
_USER_FIELDS = "id,fullname,firstname,lastname,idnumber,username,email,roles,groups"

Answer = TypeVar("Answer")
Id = Annotated[int, Field(ge=0, lt=2**31)]
Text = Annotated[str, BeforeValidator(lambda text: clean_text(str(text or "")[:MAX_TEXT_LENGTH], "text") or "")]
Html = Annotated[Text, AfterValidator(unescape)]  # Moodle escapes some names for display.


class _Function(BaseModel):
    name: str


class SiteInfo(BaseModel):
    sitename: Html
    userid: Id
    fullname: Text
    functions: list[_Function]


class MoodleCourse(BaseModel):
    id: Id
    shortname: Html
    fullname: Html


class _Courses(BaseModel):
    courses: list[MoodleCourse]


class Activity(BaseModel):
    id: Id
    instance: Id = 0
    name: Html
    modname: str


class _Section(BaseModel):
    modules: list[Activity]


class Role(BaseModel):
    shortname: Text


class MoodleGroup(BaseModel):
    id: Id
    name: Annotated[Html, AfterValidator(lambda name: name[:MAX_CODE_LENGTH].strip())]


class MoodleUser(BaseModel):
    """Moodle leaves out whatever the token's user may not see."""

    id: Id
    fullname: Text
    firstname: Text = ""
    lastname: Text = ""
    idnumber: Text = ""
    username: Text = ""
    email: Text = ""
    roles: list[Role] = []
    groups: list[MoodleGroup] | None = None


class MoodleStatus(BaseModel):
    id: Id
    acronym: Text
    description: Text
    grade: float

    def __str__(self) -> str:
        return f"{self.description} ({self.acronym})"


class LogEntry(BaseModel):
    studentid: Id
    statusid: Id
    remarks: Text


class _ListedUser(BaseModel):
    id: Id


class Session(BaseModel):
    id: Id
    groupid: Id
    sessdate: int
    duration: int
    description: Html
    statusset: int
    statuses: list[MoodleStatus]  # the visible ones of its set
    attendance_log: list[LogEntry]
    users: list[_ListedUser]  # everyone whom the course's registers can list


class _NewSession(BaseModel):
    sessionid: Id


class MoodleService:
    def __init__(self, client: MoodleClient) -> None:
        self._client = client

    def read_site_info(self) -> SiteInfo:
        return self._call(SiteInfo, "core_webservice_get_site_info")

    def find_courses(self, field: str, value: str) -> list[MoodleCourse]:
        return self._call(_Courses, "core_course_get_courses_by_field", field=field, value=value).courses

    def list_attendance_activities(self, course_id: int) -> list[Activity]:
        options = _options(modname="attendance", excludecontents=1)
        sections = self._call(list[_Section], "core_course_get_contents", courseid=course_id, **options)
        return [module for section in sections for module in section.modules if module.modname == "attendance"]

    def list_users(self, course_id: int, *, only_active: bool) -> list[MoodleUser]:
        """Everyone on the course, or an error.

        Moodle pages by position, so if someone leaves between two pages, another would be skipped. The pages overlap
        to prevent that. A short page need not be the last, because Moodle omits those whom the token may not see.
        """
        users, was_full = dict[int, MoodleUser](), False
        for first in range(0, MAX_USERS, PAGE_SIZE - PAGE_OVERLAP):
            options = _options(
                limitfrom=first, limitnumber=PAGE_SIZE, userfields=_USER_FIELDS, onlyactive=int(only_active)
            )
            page = self._call(list[MoodleUser], "core_enrol_get_enrolled_users", courseid=course_id, **options)
            new_users = {user.id: user for user in page if user.id not in users}
            if first and len(new_users) == len(page) and (page or was_full):
                raise MoodleError("Moodle's list of participants changed while it was being read. Try again.")
            if not new_users:
                return list(users.values())
            users |= new_users
            was_full = len(page) == PAGE_SIZE
        raise MoodleError(f"The course has more than {MAX_USERS:,} participants in Moodle.")

    def list_sessions(self, attendance_id: int) -> list[Session]:
        try:
            return self._call(list[Session], "mod_attendance_get_sessions", attendanceid=attendance_id)
        except MoodleRefusedError as error:
            causes = {
                "invalidrecord": "The attendance activity has been deleted. Link the course again.",
                "invalidparameter": "The token's user may not take attendance on this course.",
                "invalidresponse": "The plugin cannot send a remark that holds HTML, nor, in older versions, such a "
                "description of a session. Remove the HTML, or upgrade the plugin.",
            }
            raise MoodleRefusedError(f"{error.message} {causes.get(error.code, '')}".strip(), error.code) from None

    def read_session(self, session_id: int) -> Session:
        return self._call(Session, "mod_attendance_get_session", sessionid=session_id)

    def add_session(self, attendance_id: int, description: str, start_s: int, duration_s: int, group_id: int) -> int:
        """`description` is HTML. The session gets no event in students' calendars, since it is already over."""
        return self._call(
            _NewSession,
            "mod_attendance_add_session",
            attendanceid=attendance_id,
            description=description,
            sessiontime=start_s,
            duration=duration_s,
            groupid=group_id,
            addcalendarevent=0,
        ).sessionid

    def set_status(self, session: Session, user_id: int, status_id: int, taken_by_id: int) -> None:
        """Moodle keeps the remark. Older plugins store any `status_id`, so give only one of the session's own."""
        self._client.call(
            "mod_attendance_update_user_status",
            sessionid=session.id,
            studentid=user_id,
            takenbyid=taken_by_id,
            statusid=status_id,
            statusset=session.statusset,
        )

    def _call(self, shape: type[Answer], function: str, **parameters: object) -> Answer:
        try:
            answer: Answer = _adapter(shape).validate_python(self._client.call(function, **parameters))  # type: ignore[arg-type]
        except ValidationError:  # Its text would repeat students' details.
            raise MoodleError(f"Moodle's answer to {function} is not of the form that Tallycam knows.") from None
        return answer


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _options(**values: object) -> dict[str, object]:
    """Options in the form in which PHP reads a list of names and values."""
    return {
        f"options[{index}][{part}]": text
        for index, option in enumerate(values.items())
        for part, text in zip(("name", "value"), option, strict=True)
    }
