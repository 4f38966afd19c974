"""Templates from lessons. The course has a, b, c and d, and `room` shows each in another photo than the portrait."""

import zipfile
from types import SimpleNamespace

import numpy as np
import pytest

import tallycam
from tallycam.attendance.enrolment.consent import give_consent
from tallycam.attendance.marks.review import settle_reviews
from tallycam.attendance.marks.roll_call_edits import undo_roll_call
from tallycam.attendance.policy import change_setting
from tallycam.attendance.reports.personal_data import consent_form, export_person
from tallycam.attendance.roll import identify, lesson_templates
from tallycam.attendance.roll.matching import FaceMatch, GalleryMatcher, assign_faces
from tallycam.attendance.roll.roster import load_roster
from tallycam.boxes import normalise
from tallycam.faces.calibration import CosineMatcher
from tallycam.faces.face_clusters import FaceCluster
from tallycam.store.site import Site
from tallycam.store.templates import Gallery, load_gallery
from tests.support.people import PLAIN_CALIBRATION

pytestmark = pytest.mark.slow
MONDAY = "2021-03-01T09:00"


@pytest.fixture
def take(enrolled, studio):
    def take(people="abcd", at=MONDAY):
        return tallycam.roll(studio.room(enrolled.folder / f"{at[:10]}.jpg", people), course="C", at=at)

    return take


@pytest.fixture
def doubtful_a(monkeypatch):
    def doubting(scores, *more):
        return [FaceMatch(m.face, m.person, 3.0, "review") if m.person == 0 else m for m in assign_faces(scores, *more)]

    monkeypatch.setattr(identify, "assign_faces", doubting)


def learned():
    """How many templates from lessons a roll call would use for each person."""
    site = Site.open(None)
    with site.reading() as db:
        return {
            code: len(rows) for code, rows in load_roster(db, site.vault, None, None).gallery.lesson_templates.items()
        }


def test_sure_matches_are_kept_sealed_exported_and_out_of_doors(take, stored, tmp_path):
    take("abce")
    assert learned() == {"a": 1, "b": 1, "c": 1}
    site = Site.open(None)
    with site.reading() as db:
        gallery = load_gallery(db, site.vault)
    assert not gallery.lesson_templates and [len(own) for own in gallery.templates] == [1] * 4
    export_person("a", tmp_path / "a.zip")
    template = zipfile.ZipFile(tmp_path / "a.zip").read("lesson-templates/roll-call-1.float32")
    assert len(template) == 512 and not any(
        template[:16] in bytes(row[0]) for row in stored("lesson_templates", "sealed")
    )


def test_undoing_a_roll_call_or_correcting_a_mark_removes_what_was_learned(take, stored):
    take()
    second = take(at="2021-03-08T09:00").roll_call
    tallycam.mark("C", MONDAY, "absent", "a")
    tallycam.mark("C", MONDAY, "late", "b")
    assert learned() == {"a": 1, "b": 2, "c": 2, "d": 2}
    undo_roll_call(second)
    assert learned() == {"b": 1, "c": 1, "d": 1} and len(stored("lesson_templates")) == 3


def test_a_review_is_learned_only_while_it_stands_confirmed(take, doubtful_a, stored, days_pass):
    take("a")
    assert learned() == {}
    settle_reviews("a", "present")
    assert learned() == {"a": 1}
    tallycam.mark("C", MONDAY, "camera", "a")
    assert stored("lesson_templates") == []
    for day, answer in {
        "08": lambda at: settle_reviews("a", "absent", course="C", at=at),
        "15": lambda at: tallycam.mark("C", at, "present", "a"),
        "22": lambda at: days_pass(8),
    }.items():
        take("a", at := f"2021-03-{day}T09:00")
        assert len(stored("lesson_templates")) == 1
        answer(at)
        assert learned() == {} and stored("lesson_templates") == []


def test_they_go_with_the_consent_the_portrait_or_the_person(take, studio, stored, tmp_path):
    take()
    give_consent("a", tallycam.Consent("Form", learning=False))
    give_consent("a", tallycam.Consent("Next year's form"))
    tallycam.withdraw_consent("b")
    tallycam.enroll(studio.portraits(tmp_path / "new", "c"), consent="Form", replace=True)
    tallycam.forget("d")
    assert stored("lesson_templates") == []
    take("ac", "2021-03-08T09:00")
    assert learned() == {"c": 1}


def test_an_earlier_consent_allows_none_until_it_is_renewed(take, database):
    database.run("UPDATE consents SET learning = NULL")
    give_consent("b", tallycam.Consent("The new form"))
    take()
    assert learned() == {"b": 1}


def test_the_setting_bounds_them_and_switches_them_off(take, stored):
    change_setting("lesson-templates", "2")
    numbers = [take("a", f"2021-03-0{day}T09:00").roll_call for day in (1, 2, 3)]
    assert sorted(row[0] for row in stored("lesson_templates", "roll_call_id")) == numbers[1:]
    assert "Up to 2 further templates" in consent_form()
    change_setting("lesson-templates", "0")
    take("a", "2021-03-04T09:00")
    assert stored("lesson_templates") == [] and "further templates" not in consent_form()


@pytest.mark.parametrize("seed", range(5))
def test_a_lookalike_who_attends_every_lesson_is_never_learned(seed):
    """They score about 3.7. Even with one of their faces confirmed by mistake, which marks them present."""
    random, axes = np.random.default_rng(seed), np.eye(128, dtype=np.float32)
    recogniser = SimpleNamespace(fit=lambda people: CosineMatcher(PLAIN_CALIBRATION, people))

    def lookalike():
        look = normalise(0.42 * axes[0] + 0.85 * axes[-1] + 0.04 * random.standard_normal(128) * (1 - axes[0]))
        return FaceCluster([SimpleNamespace(height_px=60, score=0.9)], look[None], None, {0: [(0, 0)]})

    for mistaken in ({}, {"0": lookalike().templates}):
        gallery = Gallery(list(map(str, range(40))), list(axes[:40, None]), [None] * 40, mistaken)
        matcher = GalleryMatcher(recogniser, gallery)
        for _ in range(20):
            faces = [lookalike()]
            found = assign_faces(
                matcher.scores([faces[0].templates]),
                faces,
                gallery.twins,
                3.84,
            )
            assert found[0].person == 0
            assert all(
                pair.outcome == "review" for pair in lesson_templates._select_matches(matcher, gallery, faces, found)
            )


def test_a_stranger_who_was_once_confirmed_by_mistake_is_not_marked_again():
    axes = np.eye(128, dtype=np.float32)
    stranger = normalise(0.22 * axes[:1] + axes[-1:])
    recogniser = SimpleNamespace(fit=lambda people: CosineMatcher(PLAIN_CALIBRATION, people))
    matcher = GalleryMatcher(recogniser, Gallery(["a"], [axes[:1]], [None], {"a": stranger}))
    as_stranger, as_themselves = matcher.scores([stranger, axes[:1]]).ravel()
    assert as_stranger < 3.6 and as_themselves > 6
