from datetime import timedelta

import pytest
from fastapi import HTTPException
from hypothesis import given
from hypothesis import strategies as st

from tallycam.admin import accounts
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.web.throttle import Throttle
from tests.support.web import PASSWORD, ok


def signed_in(school, name, password=PASSWORD):
    browser = school()
    ok(browser.post("/sign-in", json={"name": name, "password": password}))
    return browser


def test_the_first_link_makes_one_admin_once(site):
    opened = Site()
    earlier, link = (accounts.issue_first_admin_link(opened).partition("=")[2] for _ in range(2))
    assert accounts.find_invited_name(opened, earlier) is None and accounts.list_accounts() == []
    with pytest.raises(accounts.TallycamError, match="10 to"):
        accounts.accept_link(opened, link, "Head", "short")
    session = accounts.accept_link(opened, link, "Head", PASSWORD)
    assert accounts.authenticate(opened, session, "session").role == "admin"
    assert accounts.find_invited_name(opened, link) is None and accounts.issue_first_admin_link(opened) is None
    stored = (site / "tallycam.db").read_bytes()
    assert b"$argon2id$" in stored and not any(secret.encode() in stored for secret in (PASSWORD, session, link))


def test_a_new_teacher_sets_a_password_and_sees_their_course(school):
    link = ok(school("admin").post("/api/accounts", json={"name": "New", "role": "teacher", "courses": ["D"]}))[
        "secret"
    ]
    browser, sent = school(), {"token": link.partition("=")[2], "password": PASSWORD, "name": "admin"}
    assert school(sent["token"]).get("/api/me").status_code == 401
    ok(browser.get(link))
    cookie = browser.post("/welcome", json=sent).headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=lax" in cookie
    assert ok(browser.get("/api/me")) == {"name": "new", "role": "teacher"}
    assert [course["code"] for course in ok(browser.get("/api/courses"))] == ["D"]
    assert school().post("/welcome", json=sent).status_code == 410
    ok(school("admin").put("/api/account?name=new", json={"role": "analyst"}))
    assert browser.get("/api/courses").status_code == 403
    ok(school("admin").delete("/api/account?name=new"))
    assert browser.get("/api/me").status_code == 401


def test_the_last_admin_stays(school):
    assert "only admin" in school("admin").delete("/api/account?name=admin").text
    assert "only admin" in school("admin").put("/api/account?name=admin", json={"role": "teacher"}).text


def test_sessions_end(school, monkeypatch):
    leaving, staying = signed_in(school, "teacher"), signed_in(school, "Teacher")
    cookie = dict(leaving.cookies)
    ok(leaving.post("/sign-out"))
    assert school().get("/api/me", headers={"Cookie": f"tallycam={cookie['tallycam']}"}).status_code == 401
    ok(staying.get("/api/me"))
    monkeypatch.setattr("tallycam.admin.tokens.now", lambda: now() + timedelta(days=15))
    assert staying.get("/api/me").status_code == 401


def test_a_new_password_ends_other_sessions_and_tokens(school):
    here, elsewhere = signed_in(school, "teacher"), signed_in(school, "teacher")
    assert here.put("/api/me/password", json={"old": "a wrong guess", "new": "some other words"}).status_code == 400
    ok(here.put("/api/me/password", json={"old": PASSWORD, "new": "some other words"}))
    assert [client.get("/api/me").status_code for client in (here, elsewhere, school("teacher"))] == [200, 401, 401]


def test_a_token_is_its_owners_until_revoked(school):
    program = school(ok(school("teacher").post("/api/me/tokens", json={"label": "sync"}))["secret"])
    number = ok(program.get("/api/me/tokens"))[-1]["id"]
    assert school("other").delete(f"/api/me/tokens/{number}").status_code == 404
    ok(program.delete(f"/api/me/tokens/{number}"))
    assert program.get("/api/me").status_code == 401


def test_guesses_are_slowed(school):
    school.app.state.guesses_by_name = Throttle(5, lambda: 0)
    answers = [school().post("/sign-in", json={"name": "admin", "password": f"guess {n}"}) for n in range(6)]
    assert [answer.status_code for answer in answers] == [400] * 5 + [429]
    assert school().post("/sign-in", json={"name": " ADMIN", "password": PASSWORD}).status_code == 429
    assert school().post("/sign-in", json={"name": "nobody", "password": "guess"}).json() == answers[0].json()


@given(st.lists(st.floats(0, 30), max_size=200))
def test_however_guesses_are_timed_few_get_through(waits_s):
    clock, through = [0.0], 0
    throttle = Throttle(5, lambda: clock[0])
    for wait_s in waits_s:
        clock[0] += wait_s
        try:
            throttle.record_attempt("name")
            through += 1
        except HTTPException as refusal:
            assert 0 < int(refusal.headers["Retry-After"]) <= 300
    assert min(5, len(waits_s)) <= through <= 13 + clock[0] / 300


@pytest.mark.parametrize(
    ("wanted", "location"),
    [("/lessons/1?x=1", "/lessons/1?x=1"), ("//elsewhere.example", "/"), ("/\\x", "/"), ("javascript:x", "/")],
)
def test_signing_in_leads_only_to_our_own_pages(school, wanted, location):
    answer = school().post("/sign-in", params={"next": wanted}, json={"name": "admin", "password": PASSWORD})
    assert ok(answer)["location"] == location


def test_accounts_from_the_command_line(school, command):
    assert "/welcome?token=" in command("account", "add", "pat", "--role", "teacher", "--course", "C").out
    ok(school().get(command("account", "link", "pat").out.split()[-1]))
    assert "Choose from" in command("account", "add", "sam", "--role", "king", fails=True).err
    command("account", "remove", "pat")
    assert "pat" not in command("account", "list").out
