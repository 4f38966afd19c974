from datetime import timedelta

import pytest

import tallycam
from tallycam.attendance.marks.roll_call_edits import undo_roll_call
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.merge import merge_people
from tallycam.live.campus.receive import receive_sighting
from tallycam.live.sightings import DoorAttempt, RoomSighting
from tallycam.store.rows import now


def marks(campus):
    return {code: mark.status for code, mark in tallycam.sheet("C", campus.lesson.starts_at).marks.items()}


def test_a_look_counts_once_and_does_not_bring_back_a_roll_call_that_was_undone(campus, database):
    sighting = campus.see(ada="present", bo="absent", cy="present")
    campus.see(ada="present", bo="absent", cy="present")
    assert campus.replica.status().queued == 1
    campus.deliver()
    mark = tallycam.sheet("C", campus.lesson.starts_at).marks["ada"]
    assert (mark.status, mark.seen_at) == ("present", sighting.at) and marks(campus)["bo"] == "absent"
    undo_roll_call(mark.roll_call)
    receive_sighting(campus.site, sighting, campus.scope, "north")
    assert set(marks(campus).values()) == {"by_hand"}


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_look_with_nobody_surely_present_keeps_its_reviews_and_makes_nobody_absent(campus, database):
    campus.see(ada="review", bo="absent", cy="absent")
    campus.deliver()
    assert marks(campus) == {"ada": "review", "bo": "by_hand", "cy": "by_hand", "di": "by_hand"}


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_look_that_was_queued_without_its_quality_makes_nobody_absent(campus, database):
    sent = campus.see(ada="present", bo="present", cy="present", di="absent")
    sighting = RoomSighting.model_validate_json(sent.model_dump_json(exclude={"quality", "nearest_scores"}))
    receive_sighting(campus.site, sighting, campus.scope, "north")
    assert marks(campus) == {"ada": "present", "bo": "present", "cy": "present", "di": "by_hand"}


def test_what_people_did_meanwhile_wins(campus, database):
    campus.see(ada="present", bo="present", cy="review", di="review")
    tallycam.mark("C", campus.lesson.starts_at, "excused", "ada")
    set_person("bo", new_id="robert")
    tallycam.withdraw_consent("di")
    campus.deliver()
    assert marks(campus) == {"ada": "excused", "robert": "present", "cy": "review", "di": "by_hand"}
    with_crops = database.run("SELECT code FROM crops JOIN people ON id = person_id ORDER BY code")
    assert with_crops == [("ada",), ("robert",)]  # The face in review may be di's.


@pytest.mark.slow
def test_a_mark_follows_a_merge_and_never_passes_to_the_next_holder_of_an_id(campus):
    campus.see(ada="absent", bo="present", cy="absent", di="present")
    merge_people("bo", "ada")
    tallycam.forget("di")
    set_person("cy", new_id="di")
    campus.deliver()
    assert marks(campus) == {"ada": "present", "di": "by_hand"}


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_marks_that_no_longer_fit_are_logged_and_hold_up_no_others(campus, database):
    sighting = campus.see(ada="present")
    for number, misfit in enumerate([{"room_id": 2}, {"course_id": 2}, {"at": now() + timedelta(hours=1)}]):
        receive_sighting(
            campus.site, sighting.model_copy(update={"id": type(sighting.id)(int=number), **misfit}), campus.scope
        )
    assert len(database.run("SELECT 1 FROM log WHERE detail LIKE 'its marks were not taken%'")) == 3
    assert database.run("SELECT * FROM marks") == []


@pytest.mark.slow
def test_a_doors_attempt_is_logged_at_its_own_time_and_checks_in_once(campus, database):
    sighting = campus.see(ada="present")
    attempt = DoorAttempt(
        camera="lab", outcome="admitted", **sighting.model_dump(include={"at", "room_id", "models", "seen"})
    )
    for _ in range(2):
        receive_sighting(campus.site, attempt, campus.scope, "north")
    [(at, actor)] = database.run("SELECT at, actor FROM log WHERE detail = 'lab: admitted' AND person_id = 1")
    assert actor == "camera lab at north" and str(at)[:19] == f"{sighting.at:%Y-%m-%d %H:%M:%S}"
    assert marks(campus) == {"ada": "present", "bo": "by_hand", "cy": "by_hand", "di": "by_hand"}


def test_a_look_names_its_room():
    """Without one, it would reach lessons that have no room, and so are no box's."""
    sighting = {
        "camera": "hall",
        "at": now(),
        "lesson_at": now(),
        "course_id": 1,
        "models": {},
        "seen": [],
        "missed": [],
    }
    assert RoomSighting(room_id=1, **sighting).room_id == 1
    with pytest.raises(ValueError, match="room_id"):
        RoomSighting(room_id=None, **sighting)
