import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam import TallycamError
from tallycam.boxes import Detections
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.traffic.study.correction_log import Correction
from tallycam.training.teach.annotations import UserAnnotations, read_annotations
from tallycam.training.teach.clips import TrainingClip, VideoSpan, plan_spans, read_clip
from tallycam.training.teach.overrides import LabelledFrames, apply_correction, apply_labels
from tallycam.training.teach.pseudo_labels import LabelledClip, TrackUse, classify_track, track_both_ways
from tallycam.training.teach.teachers import TeacherOutput, fuse_boxes
from tests.support.roads import drive, street_clip

NOTHING = Detections(np.empty((0, 4)), np.empty(0), np.empty(0, str))
PASSAGE = TrainingClip(0, 640, np.arange(50) * 0.04, [], [])


def boxes(*rows):
    return Detections(np.array([r[:4] for r in rows], float), np.array([r[4] for r in rows]), np.full(len(rows), "car"))


@given(st.lists(st.floats(0.5, 5000), min_size=1, max_size=5))
def test_the_last_fifth_is_held_back_and_the_rest_taught(lengths_s):
    taught, held = plan_spans(lengths_s, [])
    assert sum(span.length_s for span in held) == pytest.approx(0.2 * sum(lengths_s), abs=1e-3)
    assert sum(span.length_s for span in taught) == pytest.approx(0.8 * sum(lengths_s), abs=1e-3)
    assert max((span.video, span.end_s) for span in taught) <= min((span.video, span.start_s) for span in held)


def test_the_first_few_spans_spread_over_a_long_recording_after_those_with_the_users_labels():
    first, *others = plan_spans([3600], [VideoSpan(0, 1000, 1000)])[0][:9]
    assert first.start_s <= 1000 <= first.end_s
    assert np.diff(sorted([*(other.start_s for other in others), 2880])).max() < 500


def test_teachers_agree_on_a_mean_box_and_outvote_a_lone_one():
    seen = [boxes((10, 10, 50, 50, 0.8)), boxes((14, 10, 54, 50, 0.8), (100, 0, 140, 40, 0.2)), NOTHING, NOTHING]
    found = fuse_boxes([TeacherOutput(detections, 0.25, 1) for detections in seen])
    assert found.xyxy.tolist() == [[12, 10, 52, 50]] and found.score == pytest.approx(0.4)
    assert not len(fuse_boxes([TeacherOutput(NOTHING, 0.25, 1)]))


def test_tracking_backwards_finds_a_faint_beginning_and_gaps_are_filled_and_flickers_dropped():
    frames = [Frame(np.zeros((200, 400, 3), np.uint8), n / 10) for n in range(30)]
    car, sign = ([(5 * n, 50, 5 * n + 60, 90, 0.12 if n < 10 else 0.8) for n in range(30)], (300, 120, 330, 180, 0.2))
    found = [boxes(sign, *[car[n]] * (n not in (18, 19)), *[(200, 0, 240, 30, 0.9)] * (n == 5)) for n in range(30)]
    tracks = {classify_track(track): track for track in track_both_ways(frames, found)}
    assert tracks.keys() == {TrackUse.LABEL, TrackUse.BACKGROUND}
    label, background = tracks[TrackUse.LABEL], tracks[TrackUse.BACKGROUND]
    assert background.xyxy[0, 0] == pytest.approx(300)
    assert label.start_s < 0.15 and label.box_at(1.85)[0] == pytest.approx(92.5, abs=3)


def test_the_users_tracks_replace_the_teachers_and_lend_their_class_to_the_rest():
    car, false, walker = (drive((0, y), (200, y), kind=k) for y, k in ((50, "car"), (150, "bus"), (250, "person")))
    own = drive((2, 50), (202, 50), kind="van")[:25]
    result = apply_labels(LabelledClip(PASSAGE, [car, false, walker], []), LabelledFrames(0, own.time_s, [own]))
    for time_s, left, unsure in ((0.0, -18, 0), (1.96, 180, 1)):
        true, doubted = result.at(time_s)
        assert [track.class_name for track in true] == ["van", "person"] and len(doubted) == unsure
        assert true[0].box_at(time_s)[0] == pytest.approx(left)


@pytest.mark.parametrize(
    ("action", "y", "true", "unsure"),
    [("change", 50, ["van"], 1), ("remove", 50, [], 1), ("add", 150, ["car", "van"], 0), ("add", 300, ["car"], 2)],
)
def test_corrections(action, y, true, unsure):
    labelled = LabelledClip(PASSAGE, [drive((0, 50), (196, 50), score=0.4)], [drive((0, 150), (196, 150))])
    correction = Correction(1, "", "", action, "", video_s=1.0, x=100, y=y, kind="van" * (action != "remove"))
    result = apply_correction(labelled, 0, correction)
    assert ([track.class_name for track in result.tracks], len(result.ignored)) == (true, unsure)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return Video(street_clip(tmp_path_factory.mktemp("street") / "street.mp4", 4, 6))


@pytest.mark.parametrize(
    ("text", "classes", "cause"),
    [
        ("1,1,0,0,9,9,1,1\n2,2,0,0,9,9,1,2", [], "in `classes`"),
        ("1,1,0,0,9,9,1,3", ["car"], "names 1 to 1"),
        ("900,1,0,0,9,9", [], "has only 25"),
        ("1,-1,0,0,9,9", [], "track id"),
        ("1,1,1500,900,9,9", [], "another size"),
        ("1,1,0,0,9,9,1,1", ["x" * 25], "24 characters"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, video, text, classes, cause):
    (tmp_path / "gt.txt").write_text(text)
    with pytest.raises(TallycamError, match=cause):
        read_annotations([video], [tmp_path / "gt.txt"], classes, None)


def test_a_coco_photo_that_is_a_frame_names_its_track_and_is_not_taught_if_held_back(tmp_path, video):
    passage = read_clip(video, VideoSpan(0, 0, 2), 0.16, lambda frame: NOTHING, lambda: True)
    cv2.imwrite(str(tmp_path / "frame.png"), passage.frame(6).pixels)
    cv2.imwrite(str(tmp_path / "other.png"), 255 - passage.frame(6).pixels)
    coco = {
        "images": [{"id": 1, "file_name": "frame.png"}, {"id": 2, "file_name": "other.png"}],
        "categories": [{"id": 7, "name": "Auto Rickshaw"}],
        "annotations": [{"image_id": n, "category_id": 7, "bbox": [76, 20, 40, 30]} for n in (1, 2)],
    }
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    labels: UserAnnotations = read_annotations([video], [tmp_path / "labels.json"], [], None)
    (result,), photos = labels.apply([LabelledClip(passage, [drive((0, 50), (196, 50))], [])], [passage.span])
    assert (
        {track.class_name for track in result.tracks} == {"auto rickshaw"} and result.at(0.0)[0] and result.at(1.9)[0]
    )
    assert [photo.path.name for photo in photos] == ["other.png"]
