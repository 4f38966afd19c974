import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import ExifTags, Image

import tallycam
from tallycam.attendance.marks.record import PersonFinding, RollCallInfo, add_findings, open_roll_call
from tallycam.attendance.people.lookup import find_course, read_members
from tallycam.attendance.policy import change_setting
from tallycam.attendance.schedule.lessons import find_or_add_lesson
from tallycam.clock import to_zone
from tallycam.store.changes import changing
from tallycam.store.site import Site


@pytest.fixture(scope="session")
def _blank_site(tmp_path_factory):
    folder = Site(tmp_path_factory.mktemp("blank") / "site").folder
    change_setting("time-zone", "UTC", site=folder)
    return folder


@pytest.fixture(scope="session")
def postgresql_url(postgresql):
    """Replacing the rows of one database is far quicker than making one for each test."""
    return postgresql.new_database()


@pytest.fixture
def register(_blank_site, database, tmp_path):
    """A site on UTC, with shortcuts that need no camera."""
    database.copy_site(_blank_site)
    return Register(tmp_path)


class Register:
    def __init__(self, folder):
        self.folder = folder

    def file(self, text, name="roster.csv"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.folder / name

    def course(self, people, code="C", **options):
        return tallycam.import_roster(self.file("\n".join(["id", *people])), course=code, **options)

    def call(self, at, present="", review="", by_hand="", course="C"):
        """Record a roll call that found these one-letter ids, and everyone else absent. Returns its number."""
        with changing(None, "teacher") as change:
            when = datetime.fromisoformat(at)
            lesson = find_or_add_lesson(change, find_course(change.db, course), when)
            when, found = to_zone(when, lesson.zone), {}
            for code, member in read_members(change.db, lesson.course_id, lesson.day).items():
                if code in present or code in review:
                    found[member.id] = PersonFinding("present" if code in present else "review", 5.0, when, 1, b"crop")
                else:
                    found[member.id] = PersonFinding("by_hand" if code in by_hand else "absent")
            number = open_roll_call(change, lesson, RollCallInfo(when))
            add_findings(change, lesson, number, found)
        return number

    def marks(self, at, course="C"):
        return {code: mark.status for code, mark in tallycam.sheet(course, at).marks.items()}

    def grid(self, course="C"):
        """Each person's row as a string, with a dot for no mark."""
        return {row[0]: "".join(cell or "." for cell in row[2:-5]) for row in tallycam.term_grid(course).table.rows}


@pytest.fixture(scope="session")
def studio(need):
    need("yunet", "sface")
    return Studio(need("orl-faces")[0])


class Studio:
    """Portraits and class photos of the ORL people, who go by the ids a, b, c and so on."""

    def __init__(self, orl):
        # Some of the package's files had their line ends converted, which shifts their pixels.
        intact = (
            [f for f in sorted(one.glob("*.pgm")) if f.stat().st_size == 10_318] for one in sorted(orl.glob("s*"))
        )
        self.faces = dict(zip("abcdefghij", (files for files in intact if len(files) == 10), strict=False))

    def portraits(self, folder, people, names=None):
        folder.mkdir(exist_ok=True)
        for person, name in zip(people, names or people, strict=True):
            Image.open(self.faces[person][0]).save(folder / f"{name}.png")
        return folder

    def room(self, path, people, taken_at=None):
        pixels = np.full((200, 800), 70, np.uint8)
        for seat, person in enumerate(people):
            pixels[44:156, 20 + 130 * seat : 112 + 130 * seat] = Image.open(self.faces[person][1])
        pixels[0, : len(path.name)] = list(path.name.encode())  # No two files are the same.
        exif = Image.Exif()
        if taken_at:
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
                taken_at.replace("-", ":").replace("T", " ") + ":00"
            )
        Image.fromarray(pixels).save(path, quality=95, exif=exif)
        return path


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
