import cv2
import numpy as np
import pytest

from tallycam.boxes import centres
from tallycam.errors import FileError
from tallycam.faces.portrait import WORKING_PIXELS, read_portrait
from tallycam.faces.tracks import MAX_VIEWS
from tallycam.media.opening import open_media
from tests.support.people import as_photo, face, filmed, finder, portrait, row, saved, scene


def read(pixels):
    return read_portrait(as_photo(pixels), finder())


@pytest.mark.parametrize(
    ("other_scale", "main_x", "other_x"), [(1.3, 300, 520), (0.5, 240, 360)], ids=["central", "larger"]
)
def test_the_main_face_is_taken(other_scale, main_x, other_x):
    pixels = scene(600, 300, (face(0), main_x, 150), (face(1, scale=other_scale), other_x, 150))
    assert centres(read(pixels).views[0].xyxy)[0] == pytest.approx(main_x, abs=15)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: scene(200, 200), "shows no face"),
        (lambda: row(2, 2), "two faces that are equally large and central"),
        (lambda: scene(100, 100, (face(2, scale=0.27), 50, 50)), "too small"),
    ],
)
def test_only_what_is_unusable_is_refused(make, cause):
    with pytest.raises(FileError, match=cause):
        read(make())


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda pixels: pixels, None),
        (lambda pixels: cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), "small"),
        (lambda pixels: cv2.GaussianBlur(pixels, None, 2.5), "blurred"),
        (lambda pixels: pixels // 4, "dark"),
        (lambda pixels: 175 + pixels // 3, "washed out"),
    ],
)
def test_a_poor_portrait_gets_advice(spoil, advice):
    given = read(spoil(portrait(2))).advice
    assert advice in "; ".join(given) if advice else given == []


def test_dark_skin_is_not_taken_for_poor_light():
    assert read(portrait(5)).advice == []


@pytest.mark.slow
def test_a_distant_face_in_a_large_photo_keeps_its_pixels(tmp_path):
    path = saved(scene(2400, 1400, (face(2, scale=0.5), 1200, 700)), tmp_path / "far.png")
    assert read_portrait(open_media(path, working_pixels=WORKING_PIXELS), finder()).views[0].height_px > 36


def test_a_clip_gives_its_sharpest_few_views_of_whoever_stays(tmp_path):
    def frame(step):
        passer_by = [(face(1), 340, 110)] if step < 4 else []
        pixels = scene(400, 220, (face(2), 190 + step, 110), *passer_by)
        return pixels if step >= 15 else cv2.GaussianBlur(pixels, None, 2)

    views = read_portrait(open_media(filmed(map(frame, range(40)), tmp_path / "clip.mp4")), finder()).views
    assert len(views) == MAX_VIEWS and all(view.time_s >= 1.5 for view in views)
    assert np.abs([centres(view.xyxy)[0] - 215 for view in views]).max() < 25
