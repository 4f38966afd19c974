import os
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import tallycam
from tallycam.attendance.policy import change_setting
from tallycam.errors import MissingAssetError
from tallycam.nets import assets
from tallycam.store.site import Site
from tests.support.databases import BOTH, Database
from tests.support.postgresql import Server
from tests.support.registers import Faces, Register, Studio
from tests.support.skips import skip_without_data

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

FROM_THE_HUB = () if assets.settings.is_offline() else ("resnet18", "detr")  # All that a test may download.


@pytest.fixture(scope="session", autouse=True)
def _own_machine(tmp_path_factory):
    """No test downloads by accident, or touches the user's site and cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TALLYCAM_OFFLINE", "1")
        patch.delenv("TALLYCAM_DATABASE_URL", raising=False)
        patch.setenv("TALLYCAM_SITE", str(tmp_path_factory.mktemp("unused") / "site"))
        downloads = assets.settings.cache_folder() / "downloads"
        cache = tmp_path_factory.mktemp("cache")
        if downloads.is_dir():
            (cache / "downloads").symlink_to(downloads)
        patch.setenv("TALLYCAM_CACHE", str(cache))
        yield


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """Each test has a new default site."""
    monkeypatch.setenv("TALLYCAM_SITE", str(tmp_path / "site"))
    return tmp_path / "site"


@pytest.fixture(scope="session")
def postgresql():
    """The tests' own server. A test that stops it starts it again."""
    server = Server()
    yield server
    server.close()


@pytest.fixture
def postgresql_url(postgresql):
    """A new, empty database."""
    url = postgresql.new_database()
    yield url
    postgresql.drop(url)


@pytest.fixture(params=BOTH)
def database(request, site, monkeypatch):
    """Runs the test twice: its default site, and any process that it starts, is on SQLite and then on PostgreSQL."""
    if request.param == "sqlite":
        return Database(site)
    monkeypatch.setenv("TALLYCAM_DATABASE_URL", url := request.getfixturevalue("postgresql_url"))
    return Database(site, request.getfixturevalue("postgresql"), url)


@pytest.fixture(scope="session")
def need():
    """`need("yunet", "crew-photo")` gives those assets' paths, or skips the test."""

    def fetch(asset):
        with pytest.MonkeyPatch.context() as patch:
            if asset.name in FROM_THE_HUB:
                patch.delenv("TALLYCAM_OFFLINE")
            return assets.fetch(asset)

    def paths(*names):
        try:
            return [fetch(asset) for name in names for asset in assets.find_assets(name)]
        except MissingAssetError:
            pytest.skip(f"needs {', '.join(names)}: run `tallycam models pull {' '.join(names)}`")

    return paths


@pytest.fixture(scope="session")
def data():
    """The third-party test data."""
    if not os.environ.get("TALLYCAM_TEST_DATA"):
        skip_without_data("TALLYCAM_TEST_DATA")
    return Path(os.environ["TALLYCAM_TEST_DATA"])


@pytest.fixture
def command(capsys, monkeypatch):
    """`command("roll", photo)` runs the command line in this process. It must succeed unless `fails` is set."""
    from tallycam.cli import main

    def run(*arguments, fails=False):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["tallycam", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert bool(ended.value.code) == fails, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def _blank_site(tmp_path_factory):
    folder = Site(tmp_path_factory.mktemp("blank") / "site").folder
    change_setting("time-zone", "UTC", site=folder)
    return folder


@pytest.fixture
def register(_blank_site, database, tmp_path):
    """A site on UTC, with shortcuts that need no camera."""
    database.copy_site(_blank_site)
    return Register(tmp_path)


@pytest.fixture(scope="session")
def studio(need):
    need("yunet", "sface")
    return Studio(need("orl-faces")[0])


@pytest.fixture(scope="session")
def _enrolled_site(_blank_site, studio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("enrolled")
    shutil.copytree(_blank_site, folder / "site")
    tallycam.enroll(studio.portraits(folder / "portraits", "abcd"), consent="Form", course="C", site=folder / "site")
    return folder / "site"


@pytest.fixture
def enrolled(_enrolled_site, database, tmp_path):
    """Like `register`, with a, b, c and d enrolled on course C."""
    database.copy_site(_enrolled_site)
    return Register(tmp_path)


@pytest.fixture
def stored(database):
    """`stored("crops")` gives a table's rows, without opening the site."""
    return lambda table, columns="*": database.run(f"SELECT {columns} FROM {table}")


@pytest.fixture
def days_pass(monkeypatch):
    def skip(days):
        class Later(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + timedelta(days=days)

        monkeypatch.setattr("tallycam.store.rows.datetime", Later)

    return skip


@pytest.fixture
def faces():
    return Faces()
