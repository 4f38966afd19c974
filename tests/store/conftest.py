import numpy as np
import pytest
from sqlalchemy import select

from tallycam import Consent
from tallycam.attendance.enrolment.consent import give_consent
from tallycam.attendance.people.details import set_person
from tallycam.store.site import Site
from tallycam.store.tables import consents, people
from tallycam.store.templates import add_templates, load_gallery
from tests.attendance.conftest import _blank_site, days_pass, register, studio  # noqa: F401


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


@pytest.fixture
def faces():
    return Faces()
