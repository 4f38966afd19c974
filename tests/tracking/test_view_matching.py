import itertools

import pytest

from tallycam.media.video import Video
from tallycam.tracking.view_matching import make_view_signature, matches_view


@pytest.mark.slow
def test_a_view_is_known_on_another_day_and_not_taken_for_another_camera_of_its_network(data):
    def greys(name):
        return [frame.grey for frame in itertools.islice(Video(data / f"traffic/{name}.mp4").frames(), 0, 100, 10)]

    known = [make_view_signature(greys("blackfriars-flowing"))]
    seen = {"blackfriars-queue": True, "elephant-and-castle": False, "avenue": False}
    assert {name: matches_view(greys(name)[0], known) for name in seen} == seen
