import pytest

import tallycam
from tallycam import TallycamError
from tallycam.attendance.enrolment import enroll
from tests.support.databases import only_sqlite


@only_sqlite
def test_one_bad_photo_does_not_stop_the_others(register, studio, tmp_path, command):
    folder = studio.portraits(tmp_path / "portraits", "ab")
    (folder / "empty.jpg").touch()
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:900])
    printed = command("enroll", folder, "--consent", "Form")
    assert "People enrolled: 2" in printed.out and "empty.jpg" in printed.err and "cut.png" in printed.err


@only_sqlite
def test_nobody_is_enrolled_without_consent(register, studio, tmp_path, stored):
    with pytest.raises(TallycamError, match="without consent"):
        tallycam.enroll(studio.portraits(tmp_path / "portraits", "a"), consent=" ")
    assert stored("people") == stored("templates") == []


@only_sqlite
def test_enrolling_again_adds_nothing(enrolled, studio, tmp_path, stored):
    before = [stored(table) for table in ("templates", "consents", "memberships")]
    tallycam.enroll(studio.portraits(tmp_path / "portraits", "ab"), consent="Form", course="C")
    assert [stored(table) for table in ("templates", "consents", "memberships")] == before


@only_sqlite
def test_once_a_roster_exists_other_ids_are_refused(register, studio, tmp_path):
    register.course(["007", "s8"])
    folder = studio.portraits(tmp_path / "portraits", "abc", ["7", "S8", "9"])
    for course in ("C", None):
        result = tallycam.enroll(folder, consent="Form", course=course)
        assert sorted(result.enrolled) == ["007", "s8"] and "9 is not on" in result.refused[0].reason
    assert tallycam.enroll(folder / "9.png", consent="Form", course="Club").enrolled == {"9": 1}


@only_sqlite
def test_an_interruption_leaves_nothing_half_written(register, studio, tmp_path, stored, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(enroll, "add_members", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tallycam.enroll(studio.portraits(tmp_path / "portraits", "ab"), consent="Form", course="C")
    assert stored("people") == stored("consents") == stored("templates") == stored("courses") == []


@only_sqlite
def test_a_missing_model_stops_enrolment_and_names_the_cure(register, studio, tmp_path, monkeypatch, command, stored):
    folder = studio.portraits(tmp_path / "portraits", "a")
    monkeypatch.setenv("TALLYCAM_ASSETS", str(tmp_path / "none"))
    monkeypatch.setenv("TALLYCAM_CACHE", str(tmp_path / "none"))
    message = command("enroll", folder, "--consent", "Form", fails=True).err
    assert "tallycam models pull" in message and "--detector mtcnn" in message
    assert stored("people") == []


@only_sqlite
def test_a_site_stays_tied_to_its_embedder(enrolled, studio, tmp_path, need):
    need("mobilefacenet")
    with pytest.raises(TallycamError, match=r"enrolled with sface.*`reembed` with mobilefacenet"):
        tallycam.enroll(studio.portraits(tmp_path / "portraits", "e"), consent="Form", recogniser="mobilefacenet")


@pytest.mark.slow
@only_sqlite
def test_reembedding_is_all_or_nothing(enrolled, studio, tmp_path, need, stored, monkeypatch):
    need("mobilefacenet")
    before = stored("templates"), stored("facts")

    def interrupt(task, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("tallycam.store.templates._BATCH", 1)
        tallycam.reembed("mobilefacenet", progress=interrupt)
    assert (stored("templates"), stored("facts")) == before
    assert tallycam.reembed("mobilefacenet") == 4
    result = tallycam.roll(studio.room(tmp_path / "room.jpg", "ab"))
    assert result.present == ["a", "b"] and any("mobilefacenet" in name.lower() for name in result.models)


@pytest.mark.slow
def test_two_enrolments_at_once_double_no_face(register, studio, stored, tmp_path):
    ours, theirs = studio.portraits(tmp_path / "ours", "ab"), studio.portraits(tmp_path / "theirs", "ab", "ax")

    def meanwhile(task, done, total):
        if not stored("templates"):
            tallycam.enroll(theirs, consent="Form")

    result = tallycam.enroll(ours, consent="Form", progress=meanwhile)
    assert len(stored("templates")) == 2 and "already enrolled as x" in result.refused[0].reason
