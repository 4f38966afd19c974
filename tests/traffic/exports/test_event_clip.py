from dataclasses import replace

import av
import pytest

from tallycam.traffic.exports.event_clip import write_event_clip
from tests.support.roads import STREET_LINE


@pytest.mark.slow
@pytest.mark.parametrize(("row", "unknown_leg"), [(0, "to_leg"), (-1, "from_leg")])
def test_an_unmatched_tracks_clip_goes_past_the_track(recount, tmp_path, row, unknown_leg):
    count = recount([STREET_LINE])
    movement = replace(count.events[row], line="", from_leg="N", to_leg="S")

    def measure_clip_s(event):
        write_event_clip(count, event, tmp_path / "clip.mp4")
        with av.open(tmp_path / "clip.mp4") as clip:
            return clip.duration / av.time_base

    assert measure_clip_s(replace(movement, **{unknown_leg: ""})) > measure_clip_s(movement) + 2
