import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam import FileError
from tallycam.boxes import Region
from tallycam.traffic.scene.file import parse_scene, read_scene_text
from tallycam.traffic.scene.homography import Homography
from tallycam.traffic.scene.scene import Line, Scene, SceneArea
from tests.support import crossroads
from tests.support.roads import track_of

LINE = '[[lines]]\nname = "a"\npoints = [[0, 0], [9, 9]]\n'
LEG = '[[legs]]\nname = "{}"\ncompass = "{}"\npoints = [[0, 0], [9, 9]]\n'


def ground(*pairs):
    return "".join(f"[[ground]]\npixel = {list(pixel)}\nmetres = {list(metres)}\n" for pixel, metres in pairs)


SQUARE = [(0, 0), (10, 0), (10, 10), (0, 10)]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (LINE.replace("lines", "line"), "line: unknown key; is it lines?"),
        (LINE.replace("points", "point"), "lines[1].point: unknown key; is it points?"),
        (LINE.replace('name = "a"\n', ""), "lines[1].name: is missing"),
        (LINE + LINE, "lines[2].name: 'a' is used twice"),
        (LINE.replace("[9, 9]", '[9, "x"]'), "lines[1].points: must be 2 or more"),
        (LINE.replace("[9, 9]", "[9, nan]"), "lines[1].points: must be 2 or more"),
        (LINE.replace("[9, 9]", "[0, 0]"), "lines[1].points: must be two different"),
        (LINE.replace("[[lines]]", "[lines]"), "lines: must be"),
        (LINE.replace("lines", "zones"), "zones[1].points: must be 3 or more"),
        (LEG.format("a", "up") + LEG.format("b", "S"), "legs[1].compass: must be"),
        (LEG.format("a", "S") + LEG.format("b", "south"), "legs[2].compass: S is used twice"),
        (LEG.format("a", "S"), "legs: a junction needs two"),
        (LINE + ground(*zip(SQUARE[:3], SQUARE, strict=False)), "ground: speeds need four"),
        (LINE + ground(*zip([(0, 0), (5, 0), (10, 0), (0, 10)], SQUARE, strict=True)), "ground: the points must span"),
        (LINE + ground(*zip(SQUARE, [SQUARE[i] for i in (0, 1, 3, 2)], strict=True)), "ground: the pixels and"),
        (LINE + '[classes]\nlight = "car"', "classes.light: must be a list"),
        (LINE + '[classes]\nlight = ["cars"]', "classes.light: There is no class 'cars'. Write car."),
        (LINE + '[classes]\na = ["car"]\nb = ["car"]', "classes.b: car is already in a"),
        ("intersection = 0\n" + LINE, "intersection: must be"),
        pytest.param("intersection = " + "9" * 5000, "is not valid TOML", id="digits"),
        pytest.param(f"name = 0x{'f' * 9000}\n{LINE}", "name: must be some text", id="hexadecimal"),
        pytest.param("a." * 400_000 + "a = 1", "more than 32 parts", id="dots"),
        ('reference = "a\\u0000"\n' + LINE, "reference: must be some text"),
        ("lines = [", "is not valid TOML"),
        ("", "describes nothing"),
    ],
)
def test_a_fault_names_its_key(text, named, tmp_path):
    with pytest.raises(FileError) as fault:
        parse_scene(text, tmp_path / "scene.toml")
    assert named in str(fault.value) and "scene.toml" in str(fault.value)


def test_a_scene_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "scene.toml"
    path.write_bytes(crossroads.scene_text().replace("\n", "\r\n").encode("utf-8-sig"))
    scene = parse_scene(read_scene_text(path), path)
    assert [leg.compass for leg in scene.legs] == ["N", "E", "S", "W"]
    assert scene.lines[0].direction_names == ("southbound", "northbound")


@given(st.integers(0, 2**32 - 1), st.integers(3, 9))
def test_areas_hold_what_opencv_says_they_hold(seed, corners):
    outline, points = (
        np.random.default_rng(seed).uniform(0, 99, (corners + 50, 2)).astype(np.float32)[part]
        for part in (np.s_[:corners], np.s_[corners:])
    )
    expected = [cv2.pointPolygonTest(outline, point.tolist(), False) > 0 for point in points]
    assert SceneArea("", outline, ()).contains(points).tolist() == expected


ROAD = Homography.fit(crossroads.CORNERS_PX.astype(float), crossroads.CORNERS_M.astype(float) + 5e6)


def at_speed(speed_kmh, angle=0.0):
    return track_of(crossroads.pixels(np.linspace(-0.5, 0.5, 26) * speed_kmh / 3.6 * np.exp(1j * angle)))


@given(st.floats(3, 130), st.floats(0, 7))
def test_speed_is_true_in_any_direction(speed_kmh, angle):
    assert ROAD.speed_kmh(at_speed(speed_kmh, angle), 0.5) == pytest.approx(speed_kmh, rel=1e-3)


def test_clipped_boxes_give_no_speed():
    track = at_speed(50)
    track.xyxy[:13], track.clipped[:13] = track.xyxy[13], True
    assert ROAD.speed_kmh(track, 0.5) == pytest.approx(50, rel=1e-3)
    track.clipped[:] = True
    assert ROAD.speed_kmh(track, 0.5) is None


def test_only_a_small_part_of_a_large_picture_is_searched_by_itself():
    def searched(line, *size):
        return Scene(lines=(Line.parse(line),)).tracking_region(Region(0, 0, *size))

    assert searched("100,100,200,100", 1280, 720) == (0, 0, 1280, 720)
    assert searched("0,600,1920,600", 1920, 1080) == (0, 0, 1920, 1080)
    assert searched("100,200,400,200", 1920, 1080) == searched("110,210,420,190", 1920, 1080) == (0, 0, 960, 540)


def test_a_scene_that_does_not_name_vans_keeps_them_with_its_cars():
    assert SceneArea("a", np.zeros((3, 2)), ("car",)).counts_class("van") and not SceneArea(
        "a", np.zeros((3, 2)), ("bus",)
    ).counts_class("van")
    groups = [{}, {"car": "light"}, {"car": "light", "van": "goods"}]
    assert [Scene(groups=named).group("van") for named in groups] == ["van", "light", "goods"]
