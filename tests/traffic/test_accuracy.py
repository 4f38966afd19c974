"""The accuracy reached on real roads. Each limit leaves a vehicle or two for other processors' rounding."""

import cv2
import numpy as np
import pytest

import tallycam
from benchmarks import tracking, traffic
from benchmarks.variations import varied
from tallycam.lab.count_scores import count_error, score_clip
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.output.video import write_video

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("data")]


@pytest.fixture(autouse=True)
def _detector(need):
    need("intel-2004", "yolox-nano")


@pytest.mark.parametrize(("clips", "limit"), [(traffic.labelled, 0.075), (traffic.other_roads, 0.06)])
def test_count_error(clips, limit):
    assert count_error([score_clip(*clip) for clip in clips().items()]) <= limit


@pytest.mark.parametrize("variation", ["5 frames a second", "40% of frames dropped", "Sped up four times"])
def test_the_avenue_from_other_cameras(variation, tmp_path):
    score = score_clip(*varied(traffic.avenue(), traffic.labelled()[traffic.avenue()], variation, tmp_path))
    assert max(score.misses) <= 1


def test_turning_movements(site):
    assert traffic.junction_misses(site) <= 1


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
    assert tracking.mean_hota("MOT17-*", step) >= least
