import logging
import shutil
import ssl

import pytest

import tallycam
from tallycam import TallycamError
from tallycam.attendance.lms.moodle import client
from tallycam.attendance.lms.moodle.client import parse_address
from tallycam.attendance.lms.moodle.connection import connect_moodle
from tallycam.attendance.lms.moodle.links import disconnect_moodle, link_all_courses, link_moodle, unlink_moodle
from tallycam.attendance.lms.moodle.overview import list_links, moodle_connection, moodle_status
from tallycam.attendance.lms.moodle.push import push_due_courses, push_moodle
from tallycam.web.certificate import ensure_certificate
from tests.support.databases import only_sqlite
from tests.support.moodle import TOKEN, Reply, serving_moodle

AT = "2021-03-01T09:00"


@pytest.mark.parametrize(
    "text",
    [
        "moodle.example.edu/x",
        " https://Moodle.example.edu/x/ ",
        "moodle.example.edu/x/my/",
        "moodle.example.edu/x/webservice/rest/server.php?wstoken=1",
    ],
)
def test_an_address_as_people_paste_it(text):
    assert parse_address(text) == "https://moodle.example.edu/x"


@pytest.mark.parametrize(
    "text", ["http://moodle.example.edu", "ftp://x", "https://u:p@x", "", "https://x:y", "a b", "["]
)
def test_an_address_that_would_show_the_token_or_is_none(text):
    with pytest.raises(TallycamError, match="address"):
        parse_address(text)


def test_connecting_names_what_the_service_lacks(moodle):
    moodle.functions = [name for name in moodle.functions if not name.endswith(("add_session", "get_contents"))]
    with pytest.raises(TallycamError, match=r": core_course_get_contents, mod_attendance_add_session$"):
        connect_moodle(moodle.address, TOKEN)
    moodle.functions = []
    with pytest.raises(TallycamError, match="call core_webservice_get_site_info"):
        connect_moodle(moodle.address, TOKEN)
    with pytest.raises(TallycamError, match="does not accept the token"):
        connect_moodle(moodle.address, "f" * 32)
    assert moodle_connection() is None


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(b"<html>Sign in</html>"), "not JSON"),
        (Reply(b"[" * 100_000), "not JSON"),
        (Reply(b'{"sitename": 1}'), "not of the form"),
        (Reply(status=403), "switched off"),
        (Reply(b"{}", headers={"Content-Length": 99}), "cut short"),
        (Reply(b" " * (2**20 + 1)), "limit"),
        (Reply(b'{"error": "Down", "errorcode": "sitemaintenance"}'), "maintenance"),
        (Reply(b'{"exception": "x", "errorcode": "y", "message": "wstoken=%s"}' % TOKEN.encode()), r"=\[token\]"),
    ],
)
def test_an_answer_that_is_not_moodles(moodle, monkeypatch, reply, words):
    monkeypatch.setattr(client, "_MAX_ANSWER_BYTES", 2**20)
    moodle.outage = reply
    with pytest.raises(TallycamError, match=words):
        connect_moodle(moodle.address, TOKEN)


@pytest.mark.parametrize("status", [302, 307])
def test_no_redirect_is_followed(moodle, status):
    with serving_moodle() as other:
        moodle.outage = Reply(
            status=status, headers={"Location": f"{other.address}/webservice/rest/server.php?{TOKEN}"}
        )
        with pytest.raises(TallycamError, match="redirects to") as caught:
            connect_moodle(moodle.address, TOKEN)
    assert not other.calls and TOKEN not in str(caught.value)


def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    certificate, _ = ensure_certificate(tmp_path, ["127.0.0.1"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with serving_moodle(context) as moodle:
        with pytest.raises(TallycamError, match="not trusted"):
            connect_moodle(moodle.address, TOKEN)
        assert not moodle.calls
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert connect_moodle(moodle.address, TOKEN).site_name == "Hill & Dale College"


@pytest.mark.slow
def test_the_token_is_nowhere_in_the_clear(linked, moodle, register, database, caplog, command):
    caplog.set_level(logging.DEBUG)
    register.call(AT, "a")
    printed = [command("moodle", *words) for words in (["push"], ["status"], ["status", "--json"])]
    assert TOKEN.encode() not in database.content() and TOKEN not in f"{caplog.text} {printed}"


@only_sqlite
def test_linking(linked, moodle, register):
    course = moodle.add_course("BIO 1")
    with pytest.raises(TallycamError, match="no course called 'B'"):
        link_moodle("B")
    with pytest.raises(TallycamError, match="no attendance activity"):
        link_moodle("B", "BIO 1")
    _, labs = (moodle.add_activity(course, name) for name in ("Lectures", "Labs & trips"))
    with pytest.raises(TallycamError, match="“Lectures”, “Labs & trips”"):
        link_moodle("B", "BIO 1")
    link = link_moodle("B", f"{moodle.address}/course/view.php?id={course.id}#section-1", activity="labs & trips")
    assert (link.moodle_title, link.activity) == ("BIO 1 & more", "Labs & trips")
    with pytest.raises(TallycamError, match="already linked to B"):
        link_moodle("C", "BIO 1", activity=f"{moodle.address}/mod/attendance/view.php?id={labs.id + 5000}")
    unlink_moodle("C")
    register.course("a", "D")
    result = link_all_courses()
    assert [link.course for link in result.links] == ["C"] and result.notices[0].startswith("D is not linked")


@only_sqlite
def test_another_moodle_never_inherits_the_links(linked, moodle, register, stored):
    register.call(AT, "a")
    push_moodle()
    moodle.token = "f" * 32
    connect_moodle(moodle.address, moodle.token)
    with serving_moodle() as other:
        with pytest.raises(TallycamError, match="Disconnect first"):
            connect_moodle(other.address, TOKEN)
        disconnect_moodle()
        assert not any(map(stored, ("moodle_links", "moodle_sessions", "moodle_marks")))
        connect_moodle(other.address, TOKEN)
    assert list_links() == []


@pytest.mark.slow
def test_a_restored_site_waits_and_then_undoes_nothing(linked, moodle, register, tmp_path):
    register.call(AT, "ab")
    push_moodle()
    tallycam.mark("C", AT, "late", "a")
    tallycam.backup(tmp_path / "backups" / "old.tallycam", key=tmp_path / "key")
    push_moodle()
    tallycam.mark("C", AT, "present", "a")
    tallycam.mark("C", AT, "excused", "b")
    register.call("2021-03-02T09:00", "abc")
    push_moodle()
    moodle.calls.clear()
    assert any(
        "connected again" in notice
        for notice in tallycam.restore(tmp_path / "backups" / "old.tallycam", replace=True).notices
    )
    assert push_due_courses() == [] and not moodle.calls
    connect_moodle(moodle.address, TOKEN)
    register.call("2021-03-02T09:00", "abc")
    push_due_courses()
    assert not moodle.count("update_user_status") and len(moodle.sessions) == 2
    assert [conflict.person.code for conflict in moodle_status("C").conflicts] == ["a", "b"]


@only_sqlite
def test_a_copy_of_the_site_sends_nothing(linked, moodle, register, site, tmp_path):
    register.call(AT, "a")
    shutil.copytree(site, tmp_path / "copy")
    assert push_due_courses(tmp_path / "copy") == []
    with pytest.raises(TallycamError, match="copied"):
        push_moodle(site=tmp_path / "copy")
    assert not moodle.sessions
