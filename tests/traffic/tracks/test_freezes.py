"""A frozen picture and an empty road, as cameras compress them."""

import av
import numpy as np
import pytest

from tallycam.media.video import Video
from tallycam.tools.sample_street import SampleStreet
from tallycam.traffic.flags import Flag
from tallycam.traffic.tracks.quality import find_picture_faults
from tallycam.traffic.tracks.segment import track_segments

pytestmark = pytest.mark.slow
RATE = 4


def frozen_s(pictures, path, key_s):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "ultrafast", "g": str(key_s * RATE), "crf": "28"})
        stream.height, stream.width = pictures[0].shape[:2]
        for pixels in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode())
    (finish,) = track_segments(Video(path), 0, 60, lambda frames: [] * len(list(frames(lambda: 0))), False)
    samples = finish().samples
    return samples["time_s"][find_picture_faults(samples)[Flag.FROZEN]]


@pytest.fixture(scope="module")
def traffic():
    return [frame.pixels for frame in SampleStreet().frames(RATE)]


def test_a_road_that_is_empty_between_vehicles_is_not_frozen(traffic, tmp_path):
    assert not len(frozen_s(traffic + traffic[-1:] * 25 * RATE + traffic[: 4 * RATE], tmp_path / "a.mp4", key_s=20))


@pytest.mark.parametrize("key_s", [1, 20])
def test_traffic_that_stops_dead_is_frozen_whatever_the_key_frames(traffic, tmp_path, key_s):
    pictures = traffic[: 8 * RATE] + [traffic[8 * RATE]] * 8 * RATE + traffic[16 * RATE :]
    assert np.take(frozen_s(pictures, tmp_path / "a.mp4", key_s), (0, -1)) == pytest.approx((8.5, 15.5), abs=0.5)
