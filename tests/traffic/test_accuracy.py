"""The accuracy reached on real roads. Each limit leaves a vehicle or two for other processors' rounding."""

import cv2
import numpy as np
import pytest

import tallycam
from tallycam.evaluation.count_scores import count_error, relative_error, score_clip
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.output.video import write_video
from tests.support.accuracy.held_out_roads import GROUPS, held_out, roads_folder, sweep, tracked_clips
from tests.support.accuracy.road_clips import avenue, junction_misses, labelled, other_roads
from tests.support.accuracy.tracks import mean_hota
from tests.support.skips import skip_without_data
from tests.support.video_variations import varied

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("data")]


@pytest.fixture(autouse=True)
def _detector(need):
    need("intel-2004", "yolox-nano")


@pytest.mark.parametrize(("clips", "limit"), [(labelled, 0.075), (other_roads, 0.06)])
def test_count_error(clips, limit):
    assert count_error([score_clip(*clip) for clip in clips().items()]) <= limit


@pytest.mark.parametrize("variation", ["5 frames a second", "40% of frames dropped", "Sped up four times"])
def test_the_avenue_from_other_cameras(variation, tmp_path):
    score = score_clip(*varied(avenue(), labelled()[avenue()], variation, tmp_path))
    assert max(score.errors) <= 1


def test_turning_movements(site):
    assert junction_misses(site) <= 1


def test_a_scenes_line_stays_on_the_road_when_the_camera_is_bumped(data, tmp_path):
    clip, scene = data / "traffic" / "unlabelled" / "box-junction.mp4", tmp_path / "scene.toml"
    scene.write_text('[[lines]]\nname = "a"\npoints = [[0, 170], [300, 170]]\n')
    matrix = np.array([(1.0, 0, 20), (0, 1, 45)])
    frames = (
        f if f.time_s < 2 else Frame(cv2.warpAffine(f.pixels, matrix, (352, 288)), f.time_s)
        for f in Video(clip).frames()
    )
    write_video(frames, tmp_path / "bumped.mp4", 25)
    steady, bumped = (tallycam.count(path, scene=scene) for path in (clip, tmp_path / "bumped.mp4"))
    times_s = [np.array([event.time_s for event in count.events if event.is_motorised]) for count in (steady, bumped)]
    assert np.median(np.abs(times_s[0][:, None] - times_s[1]).min(axis=1)) < 0.1
    assert abs(len(times_s[0]) - len(times_s[1])) <= 1 and not bumped.flags
    assert tallycam.count(tmp_path / "bumped.mp4", ["0,170,300,170"]).flags == ["out of registration"]


@pytest.mark.parametrize(("step", "least"), [(1, 63), (6, 61)])
def test_hota(step, least):
    assert mean_hota("MOT17-*", step) >= least


@pytest.fixture
def varied_roads(data):
    if not roads_folder().is_dir():
        skip_without_data("varied/roads beside the test data")
    return roads_folder()


@pytest.fixture
def cases(data):
    if not (data.parent / "cases" / "video").is_dir():
        skip_without_data("cases/video beside the test data")
    return data.parent / "cases" / "video"


def test_held_out_cameras_by_class(varied_roads):
    scores = [score_clip(*clip) for clip in held_out().items()]
    assert all(count_error(scores, group) <= limit for group, limit in zip(GROUPS, (0.04, 0.2, 0.15), strict=True))


def test_a_sweep_of_lines_agrees_with_the_labelled_tracks(varied_roads, site):
    assert relative_error([miss for clip in tracked_clips() for miss in sweep(clip, site)]) <= 0.04


def test_near_cars_are_counted_at_any_line_whatever_is_stored(varied_roads):
    clip = varied_roads / "fast-motorway.mp4"
    counts = [tallycam.count(clip, [f"0,{y},960,{y}"]) for y in (430, 400, 500)]
    assert [count.lines[0].forward.total() for count in counts] == [11] * 3
    fresh = tallycam.count(clip, ["0,500,960,500"], fresh=True)
    assert [(event.time_s, event.class_name) for event in fresh.events] == [
        (e.time_s, e.class_name) for e in counts[2].events
    ]


def test_a_lorry_is_one_truck_and_walkers_from_above_are_no_vehicles(cases):
    lorry = tallycam.count(cases / "lorry-as-two-cars.mp4", ["243,600,243,0"])
    assert [event.class_name for event in lorry.events] == ["truck"]
    walkers = tallycam.count(cases / "overhead-walkers.mp4", ["387,0,387,640"]).events
    assert sum(event.is_motorised for event in walkers) <= 2 and 15 <= len(walkers) <= 23
