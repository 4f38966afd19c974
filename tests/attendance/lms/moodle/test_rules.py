"""The rules that need no server."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tallycam.attendance.lms.moodle.comparison import MarkState, RemoteMark, compare_mark
from tallycam.attendance.lms.moodle.service import MoodleStatus, MoodleUser
from tallycam.attendance.lms.moodle.statuses import MARKS, match_statuses
from tallycam.attendance.lms.moodle.users import match_users

IDS = {"present": 1, "late": 2, "absent": 3}
STEPS = st.one_of(
    st.tuples(st.just("mark"), st.sampled_from([*IDS, None])),
    st.tuples(st.just("edit in Moodle"), st.sampled_from([1, 2, 3, 4, None])),
    st.tuples(st.just("push"), st.sampled_from(["answered", "answer lost", "request lost", "unknown user"])),
    st.tuples(st.just("settle"), st.sampled_from([MarkState.SENDING, MarkState.LEFT_DIFFERENT])),
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(STEPS, max_size=14))
def test_a_mark_is_replaced_only_if_tallycam_has_given_that_mark_or_a_user_allowed_it(steps):
    status = theirs = stored = None
    replaceable, was_edited = {None}, False
    for action, value in [*steps, ("push", "answered")]:
        if action == "mark":
            status = value
        elif action == "edit in Moodle":
            theirs, was_edited = value, True
        elif action == "settle" and stored and stored.state == MarkState.CONFLICT and stored.status:
            stored = replace(stored, state=value)
            replaceable |= {stored.moodle_status_id} if value == MarkState.SENDING else set()
        elif action == "push":
            remote = None if value == "unknown user" else RemoteMark(7, theirs)
            stored = compare_mark(status, IDS.get(status), remote, stored)
            if remote and status and IDS[status] == theirs:
                replaceable = {theirs, None}
            if stored and stored.write:
                assert theirs in replaceable
                replaceable.add(IDS[status])
                theirs = theirs if value == "request lost" else IDS[status]
            if status and IDS[status] == theirs and value == "answered":
                stored, replaceable = compare_mark(status, theirs, RemoteMark(7, theirs), stored), {theirs, None}
    if status and IDS[status] != theirs:
        assert stored.state in (MarkState.CONFLICT, MarkState.LEFT_DIFFERENT)
        assert was_edited or ("push", "unknown user") in steps


@pytest.mark.parametrize(
    ("statuses", "acronyms", "expected"),
    [
        ("P Present 2, L Late 1, E Excused 1, A Absent 0", "P,L,E,A", "PLEA"),
        ("O Obecny 2, S Spóźniony 1, U Usprawiedliwiony 1, N Nieobecny 0", "O,S,U,N", "OSUN"),
        ("P Présent 2, R Retard 1, E Excusé 1, A Absent 0", "P,L,E,A", "P-EA"),
        ("A Anwesend 2, V Verspätet 1, E Entschuldigt 1, F Fehlt 0", "P,L,E,A", "----"),
        ("A Attended 2, P Poorly 0", "P,L,E,A", "----"),
        ("P Present 2, L Leave 1, E Early 1, A Absent 0, T Late 1", "P,L,E,A", "PT-A"),
        ("P Present 2, L Leave 1, A Absent 0", "P,L,E,A", "P--A"),
        ("P Present 2, T Tardy 1, A Absent 0", "P,T,A,A", "PTAA"),
        ("X Present 0, Y Absent 0", "P,L,E,A", "X--Y"),
    ],
)
def test_statuses(statuses, acronyms, expected):
    rows = [text.split() for text in statuses.split(", ")]
    options = [MoodleStatus(id=n, acronym=row[0], description=row[1], grade=row[2]) for n, row in enumerate(rows)]
    by_mark = match_statuses(options, acronyms, None)
    assert "".join(by_mark[mark].acronym if mark in by_mark else "-" for mark in MARKS) == expected


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({"idnumber": "007", "fullname": "Zoe Married"}, "007"),
        ({"idnumber": "7", "fullname": "Adler, Zoë"}, "007"),
        ({"idnumber": "007", "fullname": "Ian Other"}, None),
        ({"email": "ZOE@x.example", "fullname": "Zoë Adler"}, "007"),
        ({"email": "zoe@x.example", "fullname": "Max Adler"}, None),
        ({"email": "home@x.example", "fullname": "Al Roe"}, None),
        ({"fullname": "Zoë Adler"}, None),
    ],
)
def test_users(user, expected):
    rows = [("007", "Zoë Adler", "zoe@x.example"), ("8", "Al Roe", "home@x.example"), ("9", "Bo Roe", "home@x.example")]
    people = [
        {"id": n, "code": code, "name": name, "email": email, "username": None}
        for n, (code, name, email) in enumerate(rows)
    ]
    assert match_users([MoodleUser(id=1, **user)], people, "idnumber").get(1, {}).get("code") == expected
