"""Bulk changes, exclusions, proposals, and files that are never out of date."""

import csv
import json
import os
import random

import cv2
import numpy as np
import pytest

import tallycam
from tallycam.traffic.results.tables import totals_table
from tallycam.traffic.steps.count_cache import _cache_path, forget_count, read_cached_count
from tallycam.traffic.study.folder import Study
from tallycam.traffic.tracks.merge import MergedTracks
from tallycam.traffic.tracks.segment import read_thumbnails
from tallycam.web.studies import gallery
from tallycam.web.studies.work import OpenCount
from tests.support.roads import STREET, STREET_LINE, around_minutes, street_clip

pytestmark = pytest.mark.slow
TIMES = {"start": "2027-03-01T07:00", "zone": "UTC", "interval": "10s"}


def rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def outcome(count):
    events = [(event.id, event.class_name, event.correction, event.notes) for event in count.events]
    return events, count.correction_statuses, count.as_json() | {"files": []}


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def count_study(recount, study, monkeypatch):
    """The documents are slow to write, and only one test looks at them."""
    monkeypatch.setattr("tallycam.traffic.exports.write.write_exports", lambda count, folder: [])
    return lambda *lines, **options: recount(lines or [STREET_LINE], study=study, **TIMES | options)


def test_a_short_study_is_written_again_and_a_long_one_when_asked(recount, command, tracked_site, study, monkeypatch):
    def total(folder):
        return sum(int(row["total"]) for row in rows(folder / "totals.csv"))

    recount([STREET_LINE], study=study)
    with monkeypatch.context() as patch:
        patch.setattr(MergedTracks, "tracks", None)
        assert "correct export" not in command("correct", "reclassify", study, 3, "OGV2", "--site", tracked_site).err
    report = (study / "report.html").read_text()
    assert "ogv2" in report.lower() and (study / "study.xlsx").exists()

    monkeypatch.setattr("tallycam.traffic.correct._SHORT_STUDY_S", 5)
    assert "correct export" in command("correct", "remove", study, 1, "--site", tracked_site).err
    assert "not written" in tallycam.Corrections(study, site=tracked_site).remove(2).notices[-1]
    assert not Study(study).exports and (study / "report-not-written.txt").exists()
    assert (study / "out-of-date/report.html").read_text() == report and total(study / "out-of-date") == sum(STREET)
    command("correct", "export", study, "--site", tracked_site)
    assert total(study) == sum(STREET) - 2 and not [*study.glob("out-of-date"), *study.glob("report-not-*")]
    command("correct", "undo", study, 2, "--export", "--site", tracked_site)
    assert total(study) == sum(STREET) - 1


def test_the_cached_count_is_private_and_is_not_used_once_its_inputs_change(count_study, tracked_site, study):
    count, stored = count_study(), Study(study)
    corrections, cached = tallycam.Corrections(study, site=tracked_site), _cache_path(stored, tracked_site)
    (segment,) = count.footage.segments
    assert cached.stat().st_mode & 0o077 == 0

    def edit_request():
        (study / "study.json").write_text((study / "study.json").read_text().replace('_s": 10', '_s": 5'))

    for change in (
        edit_request,
        segment.path.unlink,
        lambda: os.utime(cached, (0, 0)),
        lambda: cached.write_bytes(cached.read_bytes().replace(b"tallycam.traffic", b"tallycam.trafxyz")),
    ):
        assert read_cached_count(stored, tracked_site)
        change()
        assert read_cached_count(stored, tracked_site) is None
        assert len(corrections.read().events) == sum(STREET)


@pytest.mark.parametrize("seed", range(3))
def test_corrections_on_the_stored_events_agree_with_a_recount(count_study, tracked_site, study, seed):
    choices, count = random.Random(seed), count_study(STREET_LINE, "180,230,460,230")
    corrections = tallycam.Corrections(study, site=tracked_site, note="seen")
    for _ in range(14):
        ids = choices.sample([event.id for event in count.events if not event.is_removed], choices.choice([1, 3]))
        undoable = [number for number, status in count.correction_statuses.items() if status != "undone"]
        match choices.choice(["remove", "class", "add", "exclude", *["undo"] * bool(undoable)]):
            case "remove":
                count = corrections.remove(ids)
            case "class":
                count = corrections.reclassify(ids, choices.choice(["bus", "rickshaw"]))
            case "add":
                count = corrections.add(choices.uniform(1, 19), line=STREET_LINE, direction="forward")
            case "exclude":
                count = corrections.exclude(choices.uniform(0, 19), line=STREET_LINE)
            case "undo":
                count = corrections.undo(choices.choice(undoable))
    forget_count(Study(study), tracked_site)
    assert outcome(corrections.read()) == outcome(count)


def test_a_bulk_change_survives_a_moved_line_and_has_one_undo(count_study, command, tracked_site, study):
    count_study(STREET_LINE, "other=180,230,460,230")
    listed = json.loads(command("correct", "list", study, "--limit", 3, "--json", "--site", tracked_site).out)
    ids = [event_id for road_user in listed for event_id in road_user["events"]]
    assert len(ids) == 6
    assert "no event 999" in command("correct", "remove", study, *ids, 999, "--site", tracked_site, fails=True).err
    command("correct", "reclassify", study, *ids, "rickshaw", "--site", tracked_site)
    moved = count_study("180,190,460,190")
    assert [event.class_name for event in moved.events].count("rickshaw") == 3
    assert moved.correction_statuses == {1: "fits in part"} and any("only some" in text for text in moved.notices)
    assert tallycam.Corrections(study, site=tracked_site).undo(1).classes == ["vehicle"]


def test_an_excluded_interval_is_empty_and_stays_with_its_video(count_study, tracked_site, study):
    whole = count_study()
    corrections = tallycam.Corrections(study, site=tracked_site)
    count = corrections.exclude("07:00:12")
    totals = [row["total"] for row in count.as_json()["intervals"]]
    assert totals == [*(row["total"] for row in whole.as_json()["intervals"][:2]), None, None]
    assert count.lines[0].forward.total() == totals[0] and "excluded" in count.flags
    later = count_study(start="2027-03-01T09:00", interval="5s").as_json()["intervals"]
    assert [row["total"] is None for row in later[::2]] == [False, False, True, True]
    count = corrections.exclude(line=STREET_LINE)
    (line,), table = count.as_json()["lines"], totals_table(count)
    assert line["forward"] is None and {row[table.header.index("total")] for row in table.rows} == {None}
    for arguments, words in [((), "Say what"), ((99,), "no video"), ((9, 3), "later than")]:
        with pytest.raises(tallycam.TallycamError, match=words):
            corrections.exclude(*arguments)


def test_proposals_change_nothing_and_put_the_like_ones_first(count_study, command, tracked_site, study, need):
    need("yolox-nano")
    count, corrections = count_study(), tallycam.Corrections(study, site=tracked_site)
    with pytest.raises(tallycam.TallycamError, match="as examples"):
        corrections.propose("taxi")
    middles = (
        cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1)[60, 56]
        for jpeg in read_thumbnails([event.thumbnail for event in count.events])
    )
    red = [
        event.id
        for event, (blue, green, level) in zip(count.events, middles, strict=True)
        if level > 150 and max(blue, green) < 90
    ]
    assert len(red) > 2
    corrections.reclassify(red[0], "taxi")
    words = ("correct", "propose", study, "taxi", "--limit", len(red) - 1, "--ids", "--pictures", study / "taxis.png")
    assert sorted(command(*words, "--site", tracked_site).out.split()) == sorted(red[1:])
    assert (study / "taxis.png").exists() and len(corrections.read().corrections) == 1
    assert [user.ids for user in corrections.gallery()][-1] == red[:1]


def test_the_first_proposal_advances_in_steps(tmp_path, study, monkeypatch, need):
    need("yolox-nano")
    video = street_clip(tmp_path / "street.mp4", retime=around_minutes(2))
    tallycam.count(video, [STREET_LINE], study=study, detector="motion")
    corrections = tallycam.Corrections(study, export_each=False)
    monkeypatch.setattr(gallery, "open_count", lambda _: OpenCount(corrections.read(), None))
    monkeypatch.setattr(gallery, "_STEP_S", -1)
    corrections.reclassify(1, "taxi")
    steps = [{"compared": 0}]
    while "compared" in steps[-1]:
        steps.append(gallery.list_proposals(None, "taxi", 0, steps[-1]["compared"]))
    assert 0 < steps[1]["compared"] < steps[1]["to_compare"]
    assert [user["events"] for user in steps[-1]["road_users"]] == [user.ids for user in corrections.propose("taxi")]


def test_a_video_that_is_gone_does_not_lower_the_totals(tmp_path, study):
    (tmp_path / "videos").mkdir()
    videos = [street_clip(tmp_path / f"videos/{start_s}.mp4", start_s, start_s + 4) for start_s in (2, 8)]
    tallycam.count(tmp_path / "videos", [STREET_LINE], study=study, detector="motion")
    videos[1].rename(tmp_path / "elsewhere.mp4")
    with pytest.raises(tallycam.TallycamError, match=r"8\.mp4 is missing"):
        tallycam.Corrections(study).export()
    report = (study / "report.html").read_bytes()
    tallycam.survey_details(study, {"client": "The county"})
    assert (study / "out-of-date/report.html").read_bytes() == report
