"""A strict stand-in for Moodle's REST service and its attendance plugin, as a real HTTP server on loopback.

It was written from reading their source. Like them, it sends errors with the status 200, sends some ids as text, leaves
out what the token may not see, and keeps a remark when a status is written. A request that Moodle would accept but
that would do harm, such as a status from another set, is recorded in `violations`.
"""

import itertools
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from inspect import signature
from urllib.parse import parse_qsl

TOKEN = "0123456789abcdef0123456789abcdef"
SERVICE_USER = 2
ENGLISH = (("P", "Present", 2), ("L", "Late", 1), ("E", "Excused", 1), ("A", "Absent", 0))
GERMAN = (("A", "Anwesend", 2), ("V", "Verspätet", 1), ("E", "Entschuldigt", 1), ("F", "Fehlt", 0))
NO_GROUPS, SEPARATE_GROUPS, VISIBLE_GROUPS = range(3)
_USER_FIELDS = {"id", "username", "fullname", "firstname", "lastname", "email", "idnumber", "roles", "groups"}


class RefusalError(Exception):
    """Its argument is Moodle's error code."""


class LostAnswerError(Exception):
    """The connection is closed with no answer."""


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class User:
    id: int
    idnumber: str
    name: str
    email: str
    username: str
    roles: tuple = ("student",)
    groups: tuple = ()
    is_active: bool = True


@dataclass
class Activity:
    id: int
    course: "Course"
    name: str
    group_mode: int
    statuses: list = field(default_factory=list)


@dataclass
class Course:
    id: int
    shortname: str
    users: dict = field(default_factory=dict)
    groups: dict = field(default_factory=dict)  # ids by name


@dataclass
class Session:
    id: int
    activity: Activity
    start_s: int
    duration_s: int
    group_id: int = 0
    description: str = "Regular class session"
    status_set: int = 0
    log: dict = field(default_factory=dict)  # a status id and a remark, by user id


class Moodle:
    """`before(function, hook)` and `after(function, hook)` run a hook once, which may raise or return a `Reply`."""

    def __init__(self):
        self.address, self.token, self.outage = "", TOKEN, None
        self.functions = [name for name in dir(self) if name.startswith(("core_", "mod_"))]
        self.courses, self.activities, self.sessions = {}, {}, {}
        self.hidden_fields, self.hidden_users, self.is_recent_plugin = set(), set(), False
        self.calls, self.violations, self.on_call = [], [], lambda: None
        self._ids, self._hooks, self._lock = itertools.count(101), {}, threading.RLock()

    # What admins and teachers do in Moodle.

    def add_course(self, shortname):
        course = Course(next(self._ids), shortname)
        course.users[SERVICE_USER] = User(SERVICE_USER, "", "Tallycam Service", "", "tallycam", ("editingteacher",))
        return self.courses.setdefault(course.id, course)

    def add_activity(self, course, name="Attendance", statuses=ENGLISH, group_mode=VISIBLE_GROUPS):
        activity = Activity(next(self._ids), course, name, group_mode)
        self.add_statuses(activity, statuses)
        return self.activities.setdefault(activity.id, activity)

    def add_statuses(self, activity, statuses, status_set=0):
        for acronym, description, grade in statuses:
            status = {"id": next(self._ids), "attendanceid": activity.id, "acronym": acronym, "grade": grade}
            activity.statuses.append(status | {"description": description, "visible": 1, "setnumber": status_set})

    def enrol(self, course, idnumber, name, email=None, **details):
        user_id = next(self._ids)
        user = User(user_id, idnumber, name, email or f"u{user_id}@school.example", f"u{user_id}", **details)
        return course.users.setdefault(user_id, user)

    def add_session(self, activity, at, minutes=90, **details):
        start_s = int(datetime.fromisoformat(at).replace(tzinfo=UTC).timestamp())
        session = Session(next(self._ids), activity, start_s, minutes * 60, **details)
        return self.sessions.setdefault(session.id, session)

    def group_id(self, course, name):
        return course.groups.setdefault(name, next(self._ids))

    def take(self, session, user, acronym=None, remark=""):
        status_id = {status["acronym"]: status["id"] for status in self._statuses(session)}.get(acronym)
        session.log[user.id] = (status_id or session.log[user.id][0], remark)

    def marks(self, session):
        """The acronyms, by ID number."""
        acronyms = {status["id"]: status["acronym"] for status in session.activity.statuses}
        users = session.activity.course.users
        return {users[key].idnumber: acronyms[status_id] for key, (status_id, _) in session.log.items() if key in users}

    def count(self, function):
        return sum(name.endswith(function) for name in self.calls)

    def before(self, function, hook, skip=0):
        self._hooks["before", self._full_name(function)] = [None] * skip + [hook]

    def after(self, function, hook, skip=0):
        self._hooks["after", self._full_name(function)] = [None] * skip + [hook]

    # The functions of the service.

    def core_webservice_get_site_info(self):
        functions = [{"name": name, "version": "2024100700"} for name in self.functions]
        return {
            "sitename": "Hill &amp; Dale College",
            "userid": SERVICE_USER,
            "fullname": "Tallycam Service",
            "functions": functions,
        }

    def core_course_get_courses_by_field(self, field: str, value: str):
        if field not in ("id", "shortname", "idnumber"):
            raise RefusalError("invalidparameter")
        matches = [course for course in self.courses.values() if str(getattr(course, field, "")) == value]
        courses = [{"id": c.id, "shortname": c.shortname, "fullname": escape(f"{c.shortname} & more")} for c in matches]
        return {"courses": courses, "warnings": []}

    def core_course_get_contents(self, courseid: int, options: dict):
        course = _find(self.courses, courseid)
        if options.keys() - {"modname", "excludecontents"}:
            raise RefusalError("errorinvalidparam")
        modules = [
            {"id": activity.id + 5000, "instance": activity.id, "name": escape(activity.name), "modname": "attendance"}
            for activity in self.activities.values()
            if activity.course is course
        ]
        return [{"id": 1, "name": "General", "modules": []}, {"id": 2, "name": "Week 1", "modules": modules}]

    def core_enrol_get_enrolled_users(self, courseid: int, options: dict):
        course, fields = _find(self.courses, courseid), set(options["userfields"].split(","))
        if fields - _USER_FIELDS:
            raise RefusalError("invaliduserfield")
        only_active = options.get("onlyactive", "0") != "0"
        users = [user for _, user in sorted(course.users.items()) if user.is_active or not only_active]
        first, count = int(options.get("limitfrom", 0)), int(options.get("limitnumber", 0)) or len(users)
        page = [user for user in users[first : first + count] if user.id not in self.hidden_users]
        return [self._describe_user(course, user, fields - self.hidden_fields) for user in page]

    def mod_attendance_get_sessions(self, attendanceid: int):
        activity = _find(self.activities, attendanceid)
        return [self.mod_attendance_get_session(s.id) for s in self.sessions.values() if s.activity is activity]

    def mod_attendance_get_session(self, sessionid: int):
        session = _find(self.sessions, sessionid)
        if re.search(r"<\w", session.description) and not self.is_recent_plugin:
            raise RefusalError("invalidresponse")
        students = [user for user in session.activity.course.users.values() if "student" in user.roles]
        return {
            "id": session.id,
            "attendanceid": session.activity.id,
            "courseid": session.activity.course.id,
            "groupid": session.group_id,
            "sessdate": session.start_s,
            "duration": session.duration_s,
            "description": session.description,
            "statusset": session.status_set,
            "lasttaken": None,
            "statuses": self._statuses(session),
            "attendance_log": [
                {"studentid": user_id, "statusid": str(status_id), "remarks": remark, "id": str(user_id)}
                for user_id, (status_id, remark) in session.log.items()
            ],
            "users": [{"id": user.id, "firstname": user.name, "lastname": ""} for user in students],
        }

    def mod_attendance_add_session(
        self, attendanceid: int, description: str, sessiontime: int, duration: int, groupid: int, addcalendarevent: int
    ):
        activity = _find(self.activities, attendanceid)
        group_ids = set(activity.course.groups.values())
        allowed = {NO_GROUPS: {0}, SEPARATE_GROUPS: group_ids, VISIBLE_GROUPS: {0, *group_ids}}[activity.group_mode]
        if groupid not in allowed or addcalendarevent not in (0, 1):
            raise RefusalError("invalidparameter")
        session = Session(next(self._ids), activity, sessiontime, duration, groupid, description)
        return {"sessionid": self.sessions.setdefault(session.id, session).id}

    def mod_attendance_update_user_status(
        self, sessionid: int, studentid: int, takenbyid: int, statusid: int, statusset: str
    ):
        session = _find(self.sessions, sessionid)
        student = _find(session.activity.course.users, studentid)
        is_valid = statusid in {status["id"] for status in self._statuses(session)}
        if not is_valid or statusset != str(session.status_set):
            self.violations.append(f"status {statusid} of set {statusset}")
        if "student" not in student.roles or takenbyid != SERVICE_USER:
            self.violations.append(f"a mark for {student} by {takenbyid}")
        session.log[studentid] = (statusid, session.log.get(studentid, (0, None))[1])
        return "OK" if self.is_recent_plugin else None

    # The REST protocol.

    def answer(self, body):
        fields = dict(parse_qsl(body.decode(), keep_blank_values=True, strict_parsing=True))
        if self.outage:
            return self.outage
        if fields.pop("moodlewsrestformat", None) != "json":
            return Reply(b'<?xml version="1.0" encoding="UTF-8" ?><RESPONSE/>')
        try:
            self.on_call()
            with self._lock:
                value = self._dispatch(fields)
        except RefusalError as error:
            value = {"exception": "moodle_exception", "errorcode": error.args[0], "message": "That cannot be done"}
        return value if isinstance(value, Reply) else Reply(json.dumps(value).encode())

    def _dispatch(self, fields):
        if fields.pop("wstoken", None) != self.token:
            raise RefusalError("invalidtoken")
        if (name := fields.pop("wsfunction")) not in self.functions:
            raise RefusalError("accessexception")
        self.calls.append(name)
        function = getattr(self, name)
        arguments = _parse_arguments(signature(function).parameters, fields)
        if reply := self._run_hook("before", name):
            return reply
        value = function(**arguments)
        return self._run_hook("after", name) or value

    def _run_hook(self, when, name):
        hooks = self._hooks.get((when, name))
        reply = hooks and (hook := hooks.pop(0)) and hook()
        return reply if isinstance(reply, Reply) else None

    def _full_name(self, function):
        (name,) = (name for name in self.functions if name.endswith(function))
        return name

    def _statuses(self, session):
        statuses = session.activity.statuses
        return [status for status in statuses if status["setnumber"] == session.status_set and status["visible"]]

    def _describe_user(self, course, user, fields):
        first, _, last = user.name.partition(" ")
        details = {"username": user.username, "firstname": first, "lastname": last, "email": user.email}
        details |= {"idnumber": user.idnumber} if user.idnumber else {}
        details["roles"] = [{"roleid": 5, "name": "", "shortname": role, "sortorder": 0} for role in user.roles]
        details["groups"] = [
            {"id": self.group_id(course, name), "name": name, "description": ""} for name in user.groups
        ]
        return {"id": user.id, "fullname": user.name} | {key: details[key] for key in fields & details.keys()}


def _find(records, record_id):
    if record_id not in records:
        raise RefusalError("invalidrecord")
    return records[record_id]


def _parse_arguments(parameters, fields):
    """Moodle refuses a parameter that is unknown, missing or of the wrong type."""
    if "options" in parameters:
        count = sum(key.startswith("options[") for key in fields) // 2
        pairs = [(fields.pop(f"options[{n}][name]"), fields.pop(f"options[{n}][value]")) for n in range(count)]
        fields["options"] = dict(pairs)
    numbers = [name for name, parameter in parameters.items() if parameter.annotation is int]
    if fields.keys() != parameters.keys() or not all(re.fullmatch(r"0|-?[1-9]\d*", fields[name]) for name in numbers):
        raise RefusalError("invalidparameter")
    return fields | {name: int(fields[name]) for name in numbers}


def refuse(code):
    def hook():
        raise RefusalError(code)

    return hook


def lose_answer():
    raise LostAnswerError


@contextmanager
def serving_moodle(tls_context=None):
    """Yield a `Moodle`, which lives in the folder /learn of its address."""
    moodle = Moodle()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if moodle.token in f"{self.path} {self.headers}":
                moodle.violations.append("a token outside the body")
            is_form = self.headers["Content-Type"] == "application/x-www-form-urlencoded"
            try:
                is_service = is_form and self.path == "/learn/webservice/rest/server.php"
                reply = moodle.answer(body) if is_service else Reply(status=404)
            except LostAnswerError:
                return
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls_context:
            server.socket = tls_context.wrap_socket(server.socket, server_side=True)
        moodle.address = f"{'https' if tls_context else 'http'}://127.0.0.1:{server.server_port}/learn"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield moodle
        finally:
            server.shutdown()
    assert not moodle.violations
