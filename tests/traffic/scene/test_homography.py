import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tallycam.boxes import Region
from tallycam.traffic.scene.homography import Homography

BOUNDS = Region(0, 0, 1280, 720)
PIXELS = np.array([(350.0, 600), (900, 620), (800, 380), (450, 370)])


def on_the_road(focal_px, height_m, tilt_degrees):
    """Where a camera that looks down by so much sees the `PIXELS`."""
    (across, down), tilt = ((PIXELS - (640, 360)) / focal_px).T, np.radians(tilt_degrees)
    reach_m = height_m / (np.sin(tilt) + down * np.cos(tilt))
    return np.column_stack([reach_m * across, reach_m * (np.cos(tilt) - down * np.sin(tilt))])


@settings(max_examples=30)
@given(st.floats(600, 3000), st.floats(5, 25), st.floats(12, 90))
def test_metres_fit_any_camera_and_degrees_fit_none(focal_px, height_m, tilt_degrees):
    metres = on_the_road(focal_px, height_m, tilt_degrees)
    assert Homography.fit(PIXELS, metres).fits_a_camera(BOUNDS)
    assert not Homography.fit(PIXELS, metres / 111_000 + (51.5, -0.1)).fits_a_camera(BOUNDS)


def test_centimetres_and_a_mistyped_point_fit_no_camera():
    metres = on_the_road(1100, 8, 25)
    mistyped = metres.copy()
    mistyped[2, 1] *= 10
    assert not any(Homography.fit(PIXELS, wrong).fits_a_camera(BOUNDS) for wrong in (100 * metres, mistyped))


def test_the_scale_across_the_line_of_sight():
    ground = Homography.fit(PIXELS, on_the_road(1000, 10, 30))
    assert ground.metres_per_pixel(np.array([(640.0, 360), (640, -400)])) == pytest.approx(
        [0.02, np.nan], 0.01, nan_ok=True
    )
