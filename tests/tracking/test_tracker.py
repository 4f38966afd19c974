import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.boxes import Detections, EmbeddedDetections, Region, to_xyxy
from tallycam.tracking.association import ASSOCIATIONS, estimate_common_shift
from tallycam.tracking.postprocess import postprocess_tracks
from tallycam.tracking.stitch import stitch_tracks
from tallycam.tracking.tracker import AssociationOptions, Tracker
from tests.support.roads import drive

seeds = st.integers(0, 2**32 - 1)


def found(centres, score=0.9, kind="car"):
    centres = np.array(centres, float).reshape(-1, 2)
    return Detections(to_xyxy(centres, np.array([40, 30])), np.full(len(centres), score), np.full(len(centres), kind))


def tracked(frames, rate=25, pairing=None):
    tracker, tracks = Tracker(0.5, pairing), []
    for index, detections in enumerate(frames):
        tracker.predict(index / rate)
        tracker.update(detections)
        tracks += tracker.retire()
    return tracks + tracker.finish()


@pytest.mark.parametrize("association", ASSOCIATIONS)
@given(rate=st.sampled_from([4, 10, 25]), speed=st.floats(0, 80), seed=seeds)
def test_each_lane_is_one_track_at_any_rate(association, rate, speed, seed):
    random, lanes = np.random.default_rng(seed), np.array([(0, 0), (0, 50), (0, 100)])
    frames = [
        found(random.permutation(lanes + np.array([speed * index / rate, 0]) + random.normal(0, 1, (3, 2))))
        for index in range(12)
    ]
    tracks = tracked(frames, rate, AssociationOptions(association))
    assert [track.detection_count for track in tracks] == [12] * 3
    assert all(np.ptp(track.xyxy[:, 1]) < 15 for track in tracks)


@pytest.mark.parametrize("rate", [2, 3])
def test_a_car_that_rushes_towards_the_camera_stays_one_track_at_a_low_rate(rate):
    def seen(distance_m):
        xyxy = to_xyxy(np.array([(3.0, 7.0)]), np.array([1.8, 1.5])) * 1000 / distance_m
        return Detections(xyxy, np.array([0.9]), np.array(["car"]))

    frames = [seen(distance_m) for distance_m in np.arange(20, 130, 20 / rate)[::-1]]
    assert [track.detection_count for track in tracked(frames, rate)] == [len(frames)]


@pytest.mark.parametrize("associate", ASSOCIATIONS.values())
@given(seed=seeds, rows=st.integers(0, 7), columns=st.integers(0, 7))
def test_pairs_are_one_to_one_alike_enough_and_leave_none_over(associate, seed, rows, columns):
    alike = np.random.default_rng(seed).random((rows, columns))
    tracks, boxes = associate(alike, 0.5)
    assert len(set(tracks)) == len(set(boxes)) == len(tracks)
    assert (alike[tracks, boxes] >= 0.5).all()
    assert (np.delete(np.delete(alike, tracks, 0), boxes, 1) < 0.5).all()


def test_a_label_that_flips_gives_one_track_of_one_class():
    (track,) = tracked([found((4 * step, 0), kind="truck" if step % 3 else "car") for step in range(30)])
    assert track.class_name == "truck"


def test_a_rider_whose_bicycle_is_often_missed_is_a_cyclist():
    (track,) = tracked([found((2 * step, 0), kind="person" if step % 3 else "bicycle") for step in range(30)])
    assert track.class_name == "bicycle"


def test_weak_boxes_keep_a_track_alive_but_start_none():
    assert tracked([found((0, 0), 0.3)] * 20) == []
    (track,) = tracked([found((2 * step, 0), 0.9 if step < 3 else 0.3) for step in range(100)])
    assert track.detection_count == 100


def test_embeddings_tell_two_vehicles_apart_where_places_cannot():
    def frame(heights, embeddings):
        return EmbeddedDetections(*vars(found([(0, y) for y in heights])).values(), np.eye(2)[embeddings])

    frames = [frame((0, 20), [0, 1])] * 3 + [frame((9, 11), [1, 0])]
    for appearance, expected in ((False, 9), (True, 11)):
        first = tracked(frames, 2, AssociationOptions(appearance=appearance))[0]
        assert first.xyxy[-1, 1] + 15 == pytest.approx(expected, abs=0.5)


@given(seeds, st.floats(30, 100))
def test_a_turn_of_the_camera_is_seen_in_the_boxes(seed, shift):
    boxes = found(np.random.default_rng(seed).uniform(0, 900, (8, 2))).xyxy
    assert estimate_common_shift(boxes, boxes + np.tile((shift, 5), 2)) == pytest.approx((shift, 5), abs=2)
    assert not estimate_common_shift(boxes, boxes).any()


def test_memory_does_not_grow_with_tracks_or_with_parking():
    tracker, ended = Tracker(0.5), 0
    for step in range(3000):
        tracker.predict(step / 5)
        tracker.update(found([(0, 0), (200 + 150 * (step % 20), 500)]))
        ended += len(tracker.retire())
        assert len(tracker.status) < 12
    assert ended > 2900 and max(len(track.time_s) for track in tracker.finish()) < 400


@given(st.floats(0.1, 2), st.floats(20, 150))
def test_a_broken_track_is_joined_to_its_own_lane(gap_s, speed):
    lanes = [drive((0, y), (8 * speed, y), rows=201, number=y) for y in (0, 45)]
    pieces = [lane[rows] for lane in lanes for rows in (lane.time_s < 3, lane.time_s > 3 + gap_s)]
    joined = stitch_tracks(pieces)
    assert [(track.start_s, track.end_s, np.ptp(track.xyxy[:, 1])) for track in joined] == [(0, 8, 0)] * 2


def test_a_car_that_leaves_is_not_joined_to_one_that_arrives():
    assert len(stitch_tracks([drive((0, 0), (300, 0)), drive((300, 0), (0, 0), start_s=2.5)])) == 2


def test_a_cab_within_its_truck_is_dropped_but_a_passing_car_is_not():
    truck = drive((100, 100), (400, 100), size=(90, 70), kind="truck")
    cab = drive((120, 100), (420, 100), size=(45, 50), score=0.4, number=2)
    oncoming = drive((400, 95), (100, 95), score=0.4, number=3)
    assert sorted(track.id for track in postprocess_tracks([cab, truck, oncoming], 0, 2)) == [1, 3]


def test_a_long_vehicle_coming_into_view_stays_one_track():
    tracker = Tracker(0.5, region=Region(0, 0, 640, 360))
    for step in range(25):
        front = 30 + 12 * step
        tracker.predict(step / 10, tracker.kalman.xyxy + np.array([12, 0, 12, 0]))
        if step % 6 == 0:
            tracker.update(Detections(np.array([(0.0, 100, front, 160)]), np.array([0.9]), np.array(["car"])))
    (track,) = tracker.finish()
    assert track.xyxy[:, 0].max() < 5


def test_embeddings_are_compared_where_only_some_boxes_have_them():
    both = found([(0, 0), (0, 100)])
    described = EmbeddedDetections(both.xyxy[:1], both.score[:1], both.class_name[:1], np.eye(3)[:1])
    tracks = tracked([both, described, both, described, described[:0]], pairing=AssociationOptions(appearance=True))
    assert [track.detection_count for track in tracks] == [4, 2]
