"""A correction stays with its vehicle, or the user is told. Made-up tracks stand for what each detector finds."""

import shutil
from dataclasses import replace

import pytest

import tallycam
from tallycam.traffic.steps.count_cache import forget_count
from tallycam.traffic.study import folder
from tallycam.traffic.tracks.merge import MergedTracks
from tests.support.roads import drive, street_clip

pytestmark = pytest.mark.slow

LINE = "180,180,460,180"
LEGS = "".join(
    f'[[legs]]\nname = "{name}"\ncompass = "{compass}"\npoints = [[180, {y}], [460, {y}]]\n'
    for name, compass, y in (("top", "N", 130), ("bottom", "S", 230))
)


def passing(at_s, x=240, kind="car"):
    """It crosses y = 180 at that time, downwards at 100 pixels a second."""
    return drive((x, 80), (x, 280), rows=51, kind=kind, start_s=at_s - 1)


@pytest.fixture
def study(street, tracked_site, tmp_path, monkeypatch):
    class Study:
        folder, tracks = tmp_path / "study", ()
        correct = tallycam.Corrections(folder, site=tracked_site)

        def count(self, *lines, videos=street, **options):
            return tallycam.count(videos, lines, study=self.folder, detector="motion", site=tracked_site, **options)

        def lose_cache(self):
            forget_count(folder.Study(self.folder), tracked_site)

    made = Study()
    monkeypatch.setattr(
        MergedTracks, "tracks", lambda _: (replace(t, id=number) for number, t in enumerate(made.tracks))
    )
    monkeypatch.setattr("tallycam.traffic.exports.write.write_exports", lambda count, folder: [])
    return made


def remaining_events(count):
    return [(event.class_name, round(event.time_s)) for event in count.events if event.correction != "removed"]


def correction_notices(count):
    return [notice.partition(":")[0] for notice in count.notices if notice.startswith("Correction")]


@pytest.mark.parametrize("kind", ["motorcycle", "car"])
def test_a_neighbour_is_not_taken_for_an_added_vehicle_when_the_line_moves(study, kind):
    study.tracks = [passing(6.05)]
    study.count(LINE)
    study.correct.add(5, kind, direction="forward")
    moved = study.count("180,170,460,170")
    assert remaining_events(moved) == [(kind, 5), ("car", 6)] and not correction_notices(moved)


@pytest.mark.parametrize(
    ("found", "is_same"),
    [(passing(5.3, 250), True), (passing(5.3, 420), False), (passing(5.3, 250, "motorcycle"), False)],
)
def test_an_added_vehicle_that_a_later_count_finds_is_counted_once(study, found, is_same):
    study.tracks = [passing(4.6, 230)]
    study.count(LINE)
    study.correct.add(5, "bus", direction="forward", position=0.2)
    study.tracks = [*study.tracks, found]
    count = study.count(LINE)
    assert sorted(kind for kind, _ in remaining_events(count)) == sorted(
        ["bus", "car", *[found.class_name] * (not is_same)]
    )
    assert correction_notices(count) == ["Correction 1 was found by this count, and is counted once"] * is_same


def test_a_track_that_starts_too_late_for_one_line_is_found_by_the_moved_one(study):
    study.tracks = [drive((240, 190), (240, 350), rows=41, start_s=5.1)]
    assert not study.count(LINE).events
    study.correct.add(5, direction="forward")
    assert remaining_events(study.count("180,300,460,300")) == [("car", 6)]


def test_a_deleted_lines_corrections_go_nowhere_else_and_come_back_with_it(study):
    study.count(LINE, "180,200,460,200")
    study.correct.add(5, line=LINE, direction="forward")
    without = study.count("180,200,460,200")
    assert not without.events and without.correction_statuses == {1: "fits nothing"} and correction_notices(without)
    assert [event.line for event in study.count("180,200,460,200", f"again={LINE}").events] == ["again"]
    assert correction_notices(study.count("180,200,460,200", "again=20,10,20,300"))


def test_a_line_that_is_drawn_the_other_way_keeps_its_corrections(study):
    study.tracks = [passing(3), passing(8), passing(12)]
    study.count(LINE)
    study.correct.remove(1), study.correct.reclassify(2, "bus"), study.correct.add(15, "truck", direction="forward")
    (line,) = study.count("460,185,180,185").lines
    assert (line.forward, line.backward) == ({}, {"bus": 1, "car": 1, "truck": 1})


def test_legs_keep_their_corrections_under_new_names(study, tmp_path):
    study.tracks, scene = [passing(3)], tmp_path / "scene.toml"
    scene.write_text(LEGS)
    study.count(scene=scene)
    study.correct.reroute(1, "top", "top"), study.correct.add(9, from_leg="bottom", to_leg="top")
    scene.write_text(LEGS.replace("bottom", "Mill Road").replace("top", "bottom"))
    legs = [(event.from_leg, event.to_leg) for event in study.count(scene=scene).events]
    assert legs == [("bottom", "bottom"), ("Mill Road", "bottom")]


def test_videos_are_known_by_their_content(study, tmp_path):
    for hour in (7, 8):
        (tmp_path / f"videos/0{hour}").mkdir(parents=True)
        street_clip(tmp_path / f"videos/0{hour}/00.mp4", hour, hour + 2)
    study.count(LINE, videos=tmp_path / "videos")
    assert remaining_events(study.correct.add(1, direction="forward")) == [("car", 1)]
    assert remaining_events(study.count(LINE, videos=tmp_path / "videos", fps=2.5)) == [("car", 5)]
    first = (tmp_path / "videos/07/00.mp4").rename(tmp_path / "videos/late.mp4")
    assert remaining_events(study.count(LINE, videos=tmp_path / "videos")) == [("car", 3)]
    (tmp_path / "videos/08/00.mp4").replace(first)
    assert correction_notices(study.count(LINE, videos=tmp_path / "videos")) == [
        "Correction 1 fits nothing in this count"
    ]


def test_a_number_means_the_event_that_the_user_saw(study):
    study.tracks = [passing(8, kind="bus"), passing(12)]
    study.count(LINE)
    study.tracks = [passing(3), *study.tracks]
    study.lose_cache()
    count = study.correct.remove(1)
    assert remaining_events(count) == [("car", 3), ("car", 12)] and any(
        "new numbers" in notice for notice in count.notices
    )


def test_several_numbers_from_one_list_keep_their_meaning_after_the_tracks_were_made_again(study):
    study.tracks = [passing(6), passing(8, kind="bus"), passing(8.1, 400), passing(12), passing(16, kind="truck")]
    study.count(LINE)
    study.tracks = [passing(3), passing(4), passing(8.2, 244, "bus"), passing(8, 396), *study.tracks[3:]]
    study.lose_cache()
    study.correct.remove(2), study.correct.reclassify(4, "van"), study.correct.remove(5)
    with pytest.raises(tallycam.TallycamError, match="no event 1"):
        study.correct.remove(1)
    count = study.correct.reclassify(6, "motorcycle")
    assert remaining_events(count) == [("motorcycle", 3), ("car", 4), ("car", 8), ("van", 12)]
    assert [event.id for event in count.events] == list("673245") and not correction_notices(count)
    assert not any("new numbers" in notice for notice in count.notices)


def test_an_added_vehicle_that_was_removed_again_takes_no_other_with_it(study):
    study.count(LINE)
    study.correct.add(5, direction="forward"), study.correct.remove("A1")
    study.tracks = [passing(5.4)]
    assert remaining_events(study.count(LINE)) == [("car", 5)]


def test_a_neighbour_is_known_at_another_frame_rate(study):
    study.tracks = [passing(5.4)]
    study.count(LINE)
    study.correct.add(5, "bus", direction="forward")
    study.tracks = [replace(track, time_s=track.time_s * 2) for track in study.tracks]
    assert remaining_events(study.count(LINE, fps=6.25)) == [("bus", 10), ("car", 11)]


def test_a_folders_own_events_file_is_not_replaced(study):
    study.folder.mkdir()
    (study.folder / "events.json").write_text("mine")
    with pytest.raises(tallycam.FileError, match="would be replaced"):
        study.count(LINE)


def test_a_double_count_that_was_removed_does_not_take_the_vehicle_with_it(study):
    study.tracks = [passing(5, 235), passing(5.05, 255)]
    assert len(study.count(LINE).events) == 2
    study.correct.remove(1), study.correct.reclassify(2, "truck")
    study.tracks = [passing(5, 244)]
    count = study.count(LINE)
    assert remaining_events(count) == [("truck", 5)] and correction_notices(count) == [
        "Correction 1 fits nothing in this count"
    ]


def test_a_note_alone_is_kept(study, command, tracked_site):
    study.tracks = [passing(5)]
    study.count(LINE)
    command("correct", "note", study.folder, 1, "towing a trailer", "--site", tracked_site)
    assert [(event.notes, event.correction) for event in study.count(LINE).events] == [(("towing a trailer",), "")]


def test_a_study_that_is_copied_with_its_videos_uses_the_copies(street, tracked_site, tmp_path):
    (tmp_path / "old").mkdir()
    video = shutil.copy2(street, tmp_path / "old")
    tallycam.count(video, [LINE], study=tmp_path / "old/study", detector="motion", site=tracked_site)
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    count = tallycam.Corrections(tmp_path / "new/study", site=tracked_site).remove(1)
    assert list(count.footage.videos) == [tmp_path / "new" / street.name]


def test_stored_only_refuses_to_run_the_detector(study, tmp_path):
    study.tracks = [passing(2)]
    study.count(LINE)
    with pytest.raises(tallycam.TallycamError, match="tracks are not stored"):
        tallycam.Corrections(study.folder, site=tmp_path / "new site", stored_only=True).remove(1)
    assert not (study.folder / "corrections.jsonl").exists()
