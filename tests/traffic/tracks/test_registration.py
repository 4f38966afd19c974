import cv2
import numpy as np
import pytest

from tallycam.traffic.tracks.registration import PoseTracker

CORNERS = np.array([(0.0, 0.0), (340, 200)])


def ground(seed):
    noise = cv2.resize(
        np.random.default_rng(seed).random((50, 80), np.float32), (640, 400), interpolation=cv2.INTER_CUBIC
    )
    return (40 + 170 * noise.clip(0, 1)).astype(np.uint8)


def transform(picture, x=0.0, y=0.0, degrees=0.0):
    """The view, with a caption burnt in, and where its corners lie in the unmoved view."""
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, 1) + np.array([(0, 0, 150 + x), (0, 0, 100 + y)])
    view = cv2.warpAffine(picture, matrix, (340, 200), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
    cv2.putText(view, "CAM 3  2027-03-01 08:00", (4, 16), 0, 0.6, 255, 2)
    return view, CORNERS @ matrix[:, :2].T + matrix[:, 2] - (150, 100)


@pytest.mark.parametrize("move", [(0, 0, 0), (1.5, -2, 0.2), (55, -30, 4)], ids=["still", "sway", "bump"])
def test_the_view_is_found_again(move):
    anchor, (view, corners) = PoseTracker(transform(ground(0))[0]), transform(ground(0), *move)
    assert anchor.locate(view)
    assert np.abs(anchor.pose.transform(CORNERS) - corners).max() < 0.6


def test_a_large_vehicle_does_not_move_the_camera():
    def with_lorry(left):
        view = transform(ground(0))[0]
        view[30:170, left : left + 170] = ground(1)[:140, :170]
        return view

    anchor = PoseTracker(with_lorry(60))
    for step in range(1, 20):
        assert anchor.locate(with_lorry(60 + step), step) and anchor.pose.shift == 0


def test_the_reference_is_renewed_as_day_turns_into_night():
    anchor = PoseTracker(transform(ground(0))[0])
    for step, night in enumerate(np.linspace(0, 1, 40)):
        view, corners = transform(cv2.addWeighted(ground(0), 1 - night, ground(1), 0.5 * night, 0), step / 4, -step / 8)
        assert anchor.locate(view, 2 * step)
    assert np.abs(anchor.pose.transform(CORNERS) - corners).max() < 3


def test_another_view_is_not_registered():
    assert not PoseTracker(transform(ground(0))[0]).locate(transform(ground(1))[0])
