import shutil
import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn
from argon2 import PasswordHasher
from playwright.sync_api import sync_playwright
from sqlalchemy import select

import tallycam
from tallycam.admin import accounts, tokens
from tallycam.attendance.policy import change_setting
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.store.site import Site
from tallycam.store.web_tables import accounts as account_table
from tallycam.web.app import create_app, create_state
from tests.support import people
from tests.support.browser import DESKTOP, QUIET, as_y4m, find_chromium, look_at, watch_for_faults
from tests.support.crossroads import Crossroads
from tests.support.registers import Register
from tests.support.studies import MOVEMENTS
from tests.support.web import PASSWORD, STAFF, School


@pytest.fixture(scope="session")
def _school(tmp_path_factory):
    """Course C has a, b and c, and lesson 1, whose roll call 1 left b in review. Course D has x, and lesson 2."""
    folder = tmp_path_factory.mktemp("school")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TALLYCAM_SITE", str(folder / "site"))
        patch.setattr(accounts, "_HASHER", PasswordHasher(1, 8, 1))  # A hash carries its own cost.
        site, register = Site(), Register(folder)
        change_setting("time-zone", "UTC")
        tallycam.import_roster(register.file("id,name,course\na,Ada Abara,C\nb,Bo Berg,C\nc,王芳,C\nx,Xi Xu,D\n"))
        add_lesson("C", "2026-03-02T09:00")
        add_lesson("D", "2026-03-02T09:00")
        register.call("2026-03-02T09:01", present="a", review="b")
        for name, (role, courses) in STAFF.items():
            accounts.accept_link(site, accounts.add_account(name, role, courses).partition("=")[2], "", PASSWORD)
        with site.writing() as db:
            secrets = {row.name: tokens.issue(db, "api", row.id) for row in db.execute(select(account_table)).all()}
            place = {"room": None, "campus": None, "course": "C", "door": None, "ask_id": False}
            secrets["kiosk"] = tokens.issue(db, "kiosk", None, "Hall", place)
    return site.folder, secrets


@pytest.fixture(scope="session")
def _app_and_site(_school, tmp_path_factory):
    """Building the routes takes longer than most tests, so they share one app, on a site that is put back each time."""
    folder = tmp_path_factory.mktemp("served") / "site"
    shutil.copytree(_school[0], folder)
    return create_app(Site(folder)), folder


@pytest.fixture
def school(_school, _app_and_site, monkeypatch):
    app, folder = _app_and_site
    shutil.rmtree(folder)
    shutil.copytree(_school[0], folder)
    monkeypatch.setenv("TALLYCAM_SITE", str(folder))
    app.state = create_state(app.state.site)
    with ExitStack() as running:
        yield School(app, _school[1], running)


@pytest.fixture
def either_school(_school, database):
    """As `school`, on SQLite and then on PostgreSQL."""
    database.copy_site(_school[0])
    with ExitStack() as running:
        yield School(create_app(Site()), _school[1], running)


@pytest.fixture
def faces(school, need, tmp_path):
    """The ORL people 0, 1 and 2 are a, b and c."""
    need("yunet", "sface")
    people.enroll_named(tmp_path, {"a": 0, "b": 1, "c": 2})


@pytest.fixture(scope="session")
def crossroads(tmp_path_factory):
    return Crossroads(movements=MOVEMENTS).film(tmp_path_factory.mktemp("road") / "2026-03-02_08-00-00.mp4")


@pytest.fixture
def browse(school, tmp_path):
    """`browse("teacher")` gives a signed-in page. Its camera plays `clip`: pictures, ten to a second, in a loop."""
    chromium, faults = find_chromium(), []
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(school.app, log_level="warning", timeout_graceful_shutdown=3))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        playwright = stack.enter_context(sync_playwright())

        def open_page(who, clip=(), size=DESKTOP, **device):
            camera = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
            camera += [f"--use-file-for-fake-video-capture={as_y4m(clip, tmp_path / 'camera.y4m')}"] if clip else []
            browser = stack.enter_context(playwright.chromium.launch(executable_path=chromium, args=QUIET + camera))
            page = browser.new_page(base_url=address, viewport=size, **device)
            watch_for_faults(page, address, faults)
            page.goto("/")
            look_at(page, "sign-in")
            page.get_by_label("Name").fill(who)
            page.get_by_label("Password").fill(PASSWORD)
            page.keyboard.press("Enter")
            page.get_by_role("navigation", name="Main").wait_for()
            return page

        yield open_page
    assert not faults
