import random

import pytest
from sqlalchemy import select

import tallycam
from tallycam.attendance.enrolment.consent import give_consent, read_withdrawn_ids
from tallycam.attendance.enrolment.purposes import ConsentPurpose
from tallycam.attendance.marks.roll_call_edits import undo_roll_call
from tallycam.attendance.people.courses import join_course, leave_course
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.merge import merge_people
from tallycam.attendance.people.merge_preview import LikelyTwoPeopleError
from tallycam.attendance.people.merge_undo import unmerge_person
from tallycam.attendance.reports.lists import change_log, consent_list, roster_list
from tallycam.errors import TallycamError
from tallycam.store.changes import reading
from tallycam.store.site import Site
from tallycam.store.tables import consents, people
from tallycam.store.templates import load_gallery

pytestmark = pytest.mark.slow
DAYS = [f"2021-03-{day:02}T09:00" for day in (1, 8, 15)]


def faces():
    with reading(None) as db:
        gallery = load_gallery(db, Site().vault)
    return {code: rows.tobytes() for code, rows in zip(gallery.people, gallery.templates, strict=True)}


def everything():
    sheets = {
        (course, at, code): (mark.status, mark.queued, mark.roll_call, mark.score, mark.decided_by, mark.note)
        for course in "CD"
        for at in DAYS
        for code, mark in tallycam.sheet(course, at).marks.items()
    }
    return sheets, [roster_list(course).table.rows for course in (None, "C", "D")]


@pytest.mark.parametrize("seed", range(4))
def test_undoing_merges_brings_back_every_mark_and_detail(register, seed):
    chance = random.Random(seed)
    rosters = {"C": "abc", "D": "".join(chance.sample("abc", 2))}
    set_person("a", add=True, name="Ada", by_hand="veil")
    for course, codes in rosters.items():
        register.course(codes, course)
        for at in DAYS:
            present, review = chance.sample(codes, 2)
            register.call(at, present, review * chance.randrange(2), course=course)
            status = chance.choice(["present", "late", "absent", "excused"])
            tallycam.mark(course, at, status, chance.choice(codes), note=f"note of {at}")
    join_course("C", [chance.choice("abc")], period=tallycam.Period.parse("2021-03-05", None))
    tallycam.export_canvas("C", total=True)
    before = everything()
    first, second, third = chance.sample("abc", 3)
    merge_people(first, second)
    merge_people(second, third)
    with pytest.raises(TallycamError, match="Undo that merge first"):
        unmerge_person(first)
    assert unmerge_person(second).notices == unmerge_person(first).notices == []
    assert everything() == before
    assert not tallycam.export_canvas("C", total=True, changed=True).files


def test_two_names_are_merged_only_if_asked_and_the_log_forgets_the_other(register, stored):
    tallycam.import_roster(register.file("id,name\na,Ada Abara\nb,Bo Berg\n"), course="C")
    with pytest.raises(LikelyTwoPeopleError, match=r"Bo Berg \(b\) and Ada Abara \(a\)"):
        merge_people("b", "a")
    merge_people("b", "a", anyway=True)
    set_person("b", add=True)
    with pytest.raises(TallycamError, match="has the id 'b' again"):
        unmerge_person("b")
    tallycam.forget("b")
    unmerge_person("b")
    assert "Berg" not in str(change_log(person="a").table.rows)
    merge_people("b", "a", anyway=True)
    tallycam.forget("a")
    assert not stored("merges")


def test_what_happened_after_a_merge_stays_and_is_pointed_out(register):
    register.course("ab")
    register.call(DAYS[0], "b")
    undone = register.call(DAYS[1], "b")
    merge_people("b", "a")
    tallycam.mark("C", DAYS[0], "excused", "a")
    undo_roll_call(undone)
    register.call(DAYS[2], "a")
    leave_course("C", ["a"], last_day="2021-03-20")
    (notice,) = unmerge_person("b").notices
    assert "2021-03-01" in notice and "2021-03-15" in notice
    assert [str(row[4]) for row in roster_list("C").table.rows] == ["2021-03-20", "None"]
    assert register.grid() == {"a": "EP", "b": "P?"}


def test_each_gets_their_own_face_and_consent_back(enrolled):
    before = faces(), consent_list().table.rows
    merge_people("b", "a")
    unmerge_person("b")
    assert (faces(), consent_list().table.rows) == before
    merge_people("a", "b")
    give_consent("b", tallycam.Consent("Renewed"))
    unmerge_person("a")
    assert faces() == before[0]
    tallycam.withdraw_consent("b")
    assert faces().keys() == set("acd")


def test_undoing_a_merge_revives_no_consent_that_was_withdrawn(enrolled):
    merge_people("b", "a")
    tallycam.withdraw_consent("a")
    assert len(unmerge_person("b").notices) == 2
    assert not faces().keys() & set("ab")
    merge_people("b", "c")  # The withdrawal erases the face of c as well.
    (notice,) = unmerge_person("b").notices
    assert "face data of c was erased" in notice
    with reading(None) as db:
        assert read_withdrawn_ids(db) == {"a", "b"}


def terms(code):
    with reading(None) as db:
        in_force = select(*consents.c["purpose", "learning"]).join(people).where(consents.c.ended_at.is_(None))
        return db.execute(in_force.where(people.c.code == code)).first()


def test_a_merge_does_not_overrule_a_no_to_learning(enrolled):
    give_consent("a", tallycam.Consent("Form", learning=False))
    give_consent("b", tallycam.Consent("Later form"))
    merge_people("b", "a")
    assert terms("a").learning is False
    unmerge_person("b")
    assert (terms("a").learning, terms("b").learning) == (False, True)


def test_undoing_a_merge_revives_nothing_that_a_later_consent_took_away(enrolled):
    give_consent("b", tallycam.Consent("Form", purpose="both"))
    for duplicate, kept in ("ba", "dc"):
        merge_people(duplicate, kept)
        give_consent(kept, tallycam.Consent("No more roll calls", purpose="doors", learning=False))
        unmerge_person(duplicate)
    assert terms("a") == terms("b") == (ConsentPurpose.DOORS.wording, False)
    assert terms("d") is None and sorted(faces()) == ["a", "b", "c"]
