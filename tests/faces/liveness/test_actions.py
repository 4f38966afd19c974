import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.faces.liveness.actions import ActionDetector
from tallycam.faces.liveness.mesh import FacePose

AT_REST = np.array([0.3, 0.02, 0.0, 0.6])


def between(time_s, start_s, end_s):
    return (start_s <= time_s) & (time_s < end_s)


# Each gives the change in eyes, mouth, yaw and pitch at a time.
MOVES = {
    "two blinks": (lambda t: (-0.25 * (between(t, 1, 1.2) | between(t, 1.5, 1.7)), 0, 0, 0), ["blink"]),
    "unasked blinks": (lambda t: (-0.25 * between(t % 2, 1, 1.2), 0, 0, 0), []),
    "a wide mouth": (lambda t: (0, 0.6 * between(t, 1, 3), 0, 0), ["open-mouth"]),
    "a photo of a wide mouth": (lambda t: (0, 0.6, 0, 0), []),
    "speech": (lambda t: (0, 0.3 * abs(np.sin(9 * t)), 0, 0), []),
    "a shake": (lambda t: (0, 0, 0.3 * np.sin(2 * np.pi * t) * between(t, 1, 2), 0), ["shake"]),
    "a nod": (lambda t: (0, 0, 0, 0.25 * np.sin(np.pi * (t - 1)) * between(t, 1, 2)), ["nod"]),
    "looking away": (lambda t: (0, 0, np.clip(t - 1, 0, 0.5), 0), []),
    "a slip of the mesh": (lambda t: (0, *[0.6 * (t == 2)] * 3), []),
}


@pytest.mark.parametrize("name", MOVES)
@given(rate=st.sampled_from([10, 15, 30]), seed=st.integers(0, 1))
def test_movements_are_read_at_any_frame_rate(name, rate, seed):
    (move, expected), reader, random = MOVES[name], ActionDetector(), np.random.default_rng(seed)
    times_s = np.arange(4 * rate) / rate
    actions = [reader.read(t, FacePose(*AT_REST + move(t) + random.normal(0, 0.005, 4))) for t in times_s]
    assert sorted(set(actions) - {None}) == expected
