import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tallycam.faces.align import CROP_PX, REFERENCE_LANDMARKS, aligned_crops, square_crops


@given(st.floats(-np.pi, np.pi), st.floats(0.4, 6), st.integers(-30, 30), st.integers(-30, 30))
def test_five_points_land_on_the_template_at_any_angle_size_and_place(angle, scale, dx, dy):
    side = round(150 * scale) + 70
    turned = ((REFERENCE_LANDMARKS - REFERENCE_LANDMARKS.mean(axis=0)) @ (1, 1j)) * scale * np.exp(1j * angle)
    points = np.column_stack([turned.real + dx, turned.imag + dy]) + side / 2
    pixels = np.zeros((side, side, 3), np.uint8)
    for point in points:
        cv2.circle(pixels, (point * 16).round().astype(int).tolist(), round(96 * scale), (255,) * 3, -1, cv2.LINE_AA, 4)
    crop = aligned_crops(pixels, points[None])[0, ..., 0].astype(float)
    grid = np.dstack(np.meshgrid(*[np.arange(CROP_PX)] * 2))
    for target in REFERENCE_LANDMARKS:
        weight = crop * (np.linalg.norm(grid - target, axis=2) < 12)
        assert np.linalg.norm((grid * weight[..., None]).sum(axis=(0, 1)) / weight.sum() - target) < 1


@given(st.lists(st.floats(-3000, 3000), min_size=10, max_size=10))
def test_any_points_give_a_crop_even_outside_the_picture_or_all_in_one_place(coordinates):
    crops = aligned_crops(np.full((40, 60, 3), 200, np.uint8), np.reshape(coordinates, (1, 5, 2)))
    assert crops.shape == (1, CROP_PX, CROP_PX, 3) and crops.max() <= 200


def test_a_large_face_is_shrunk_without_aliasing():
    noise = np.random.default_rng(0).integers(0, 255, (1000, 1000, 3), np.uint8)
    assert square_crops(noise, np.array([[100.0, 100, 900, 900]]), 48).std() < noise.std() / 6
