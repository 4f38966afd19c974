from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tallycam
from tallycam import TallycamError
from tallycam.attendance.enrolment.consent import Consent, give_consent
from tallycam.attendance.people.details import set_person
from tallycam.live.campus import replica
from tallycam.live.campus.link import DatabaseLink
from tallycam.live.config import parse_camera
from tallycam.live.door.approval import describe_exclusions
from tallycam.store.rows import now
from tallycam.store.templates import load_gallery

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def faces(site):
    with site.reading() as db:
        gallery = load_gallery(db, site.vault)
    return dict(zip(gallery.people, (template.tobytes() for template in gallery.templates), strict=True))


def on_disk(campus):
    return b"".join(path.read_bytes() for path in campus.folder.rglob("*") if path.is_file())


@pytest.fixture
def clocks(monkeypatch):
    """How far the replica's wall clock and monotonic clock have advanced."""
    ahead, start = SimpleNamespace(clock_s=0, monotonic_s=0), now()
    monkeypatch.setattr(replica, "now", lambda: start + timedelta(seconds=ahead.clock_s))
    monkeypatch.setattr(replica, "time", SimpleNamespace(monotonic=lambda: ahead.monotonic_s))
    return ahead


def test_it_holds_its_own_courses_under_its_own_key_and_drops_people_at_the_next_renewal(campus):
    everyone = faces(campus.site)
    assert faces(campus.replica.site) == {code: everyone[code] for code in ("ada", "bo", "cy", "di")}
    assert campus.lease(campus.replica.refresh_lease_state().digest).contents is None
    set_person("ada", name="Ada Unusual", email="ada@example.org")
    set_person("bo", name="Bo Particular", by_hand="a private reason")
    campus.renew()
    assert b"Ada Unusual" in on_disk(campus)
    secrets = [(campus.site.folder / "key").read_bytes(), b"example.org", b"private", b"Particular", *everyone.values()]
    assert not any(secret in on_disk(campus) for secret in secrets)
    tallycam.forget("ada")
    tallycam.withdraw_consent("cy")
    campus.renew()
    assert list(faces(campus.replica.site)) == ["di"] and b"Ada Unusual" not in on_disk(campus)
    give_consent(["di"], Consent("signed", purpose="doors"))
    campus.renew()
    assert not faces(campus.replica.site)


def test_a_door_is_lent_only_the_faces_that_it_may_use(campus):
    give_consent(["bo"], Consent("signed", purpose="both"))
    door = parse_camera({"name": "lab", "role": "door", "source": "0", "allow": ["ada", "bo", "zed"], "room": "A1"})
    hall = parse_camera({"name": "hall", "role": "room", "source": "1", "room": "A1"})
    for cameras, held in (([door], ["bo"]), ([door, hall], ["ada", "bo", "cy", "di"])):
        campus.replica.renew(DatabaseLink(campus.site, cameras))
        assert list(faces(campus.replica.site)) == held and campus.replica.status().people == len(held)
        with campus.replica.site.reading() as db:
            assert "does not cover doors: ada, zed." in describe_exclusions(db, campus.replica.site.vault, door)


@on_sqlite
def test_at_the_end_of_the_lease_the_faces_go_and_the_marks_stay(campus, clocks):
    campus.see(ada="present")
    with campus.replica.site.reading() as db:
        sealed = db.exec_driver_sql("SELECT sealed_template FROM templates").scalars().all()
    clocks.clock_s = 73 * 3600
    with pytest.raises(TallycamError, match="lease has run out"):
        replica.RegisterReplica(campus.folder).check_usable()
    assert len(sealed) == 4 and not any(template in on_disk(campus) for template in sealed)
    assert [person.crop for person in campus.replica.queue.first()[1].seen] == [None]
    campus.deliver()
    assert tallycam.sheet("C", campus.lesson.starts_at).having("present") == ["ada"]
    campus.renew()
    assert "minutes off the register's" in campus.replica.status().lease_fault and not faces(campus.replica.site)
    clocks.clock_s = 0
    campus.renew()
    assert campus.replica.status().people == 4


@on_sqlite
@pytest.mark.slow
@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.sampled_from([61, 100, 400]), st.sampled_from([0, 0, 60, 100, 500]), st.booleans()), max_size=8
    )
)
def test_no_setting_of_the_clock_and_no_restart_makes_a_lease_much_longer(campus, clocks, steps):
    clocks.clock_s = clocks.monotonic_s = 0
    campus.scope = campus.scope.model_copy(update={"hours": 0.1})
    campus.renew()
    campus.replica.refresh_lease_state()
    for run_s, set_back_s, restarts in steps:
        clocks.monotonic_s += run_s
        clocks.clock_s += run_s - set_back_s
        campus.replica.refresh_lease_state()
        if restarts:
            campus.replica = replica.RegisterReplica(campus.folder)
        if not campus.replica.refresh_lease_state().ended:
            assert clocks.monotonic_s < 360 + 60
        elif clocks.clock_s == clocks.monotonic_s:
            assert clocks.monotonic_s >= 360 and not faces(campus.replica.site)
