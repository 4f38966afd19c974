"""Shortcuts for filling a site with courses, portraits and roll calls."""

from datetime import datetime

import numpy as np
from PIL import ExifTags, Image
from sqlalchemy import select

import tallycam
from tallycam import Consent
from tallycam.attendance.enrolment.consent import give_consent
from tallycam.attendance.marks.record import PersonFinding, RollCallInfo, add_findings, open_roll_call
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import find_course
from tallycam.attendance.schedule.lessons import find_or_add_lesson
from tallycam.clock import to_zone
from tallycam.store.changes import changing
from tallycam.store.site import Site
from tallycam.store.tables import consents, people
from tallycam.store.templates import add_templates, load_gallery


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
            for code, member in read_expected(change.db, lesson).items():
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


class Studio:
    """Portraits and class photos of the ORL people, who go by the ids a, b, c and so on."""

    def __init__(self, orl):
        # Some of the package's files had their line ends converted, which shifts their pixels.
        intact = (
            [f for f in sorted(person.glob("*.pgm")) if f.stat().st_size == 10_318] for person in sorted(orl.glob("s*"))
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


class Faces:
    """Enrolling without a model."""

    def enrol(self, codes, site=None, level=1, **terms):
        site = Site.open(site)
        for code in codes:
            if code not in self.people(site):
                set_person(code, add=True, site=site)
            give_consent([code], Consent("Form", **terms), site=site)
            with site.writing() as db:
                its = db.scalar(
                    select(consents.c.id).join(people).where(people.c.code == code, consents.c.state == "active")
                )
                add_templates(
                    db, site.vault, its, np.zeros((1, 16, 16, 3), np.uint8), np.full((1, 128), level, np.float32)
                )

    def enrolled(self, site=None):
        site = Site.open(site)
        with site.reading() as db:
            return "".join(load_gallery(db, site.vault).people)

    def people(self, site=None):
        with Site.open(site).reading() as db:
            return db.scalars(select(people.c.code).order_by(people.c.code)).all()
