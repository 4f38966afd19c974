from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageCms

from tallycam import FileError
from tallycam.boxes import Region
from tallycam.media import video
from tallycam.media.opening import open_media
from tallycam.media.video import Video
from tests.support.videos import EVEN_S, mjpeg, picture, record


def number(frame):
    return round((np.flatnonzero(frame.grey[72] > 150).mean() - 3.5) / 2)


FORMATS = [("mp4", "libx264"), ("mkv", "libx264"), ("ts", "libx264"), ("avi", "libx264"), ("avi", "mjpeg")]
FORMATS += [("h264", "libx264"), ("webm", "libvpx"), ("mpg", "mpeg2video")]


@pytest.mark.parametrize(("suffix", "codec"), FORMATS)
def test_every_format_gives_true_times_from_any_start(tmp_path, suffix, codec):
    source = Video(record(tmp_path / f"길 é:1.{suffix}", codec=codec))
    assert [(number(f), f.time_s) for f in source.frames()] == [(n, pytest.approx(s)) for n, s in enumerate(EVEN_S)]
    assert not source.notices and source.read_s == pytest.approx(2)
    assert [number(frame) for frame in source.frames(start_s=1.2)] == list(range(30, 50))
    assert all(number(frame) == round(frame.time_s * 25) for frame in source.frames(lambda: 0.2))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_variable_rate_and_a_late_first_timestamp(tmp_path, suffix):
    times_s = np.cumsum(np.random.default_rng(0).integers(1, 6, 40)) / 25
    source = Video(record(tmp_path / f"a.{suffix}", times_s + 3600))
    assert [frame.time_s for frame in source.frames()] == pytest.approx(times_s - times_s[0])
    assert not source.notices


@pytest.mark.parametrize("rate", [8, Fraction(25, 2), 20])
def test_a_raw_stream_is_read_at_its_own_rate(tmp_path, rate):
    times_s = [float(step / rate) for step in range(20)]
    source = Video(record(tmp_path / "a.h264", times_s, rate=rate))
    assert source.states_rate and [frame.time_s for frame in source.frames()] == pytest.approx(times_s)


@pytest.mark.parametrize(("suffix", "codec"), [*FORMATS, ("mjpeg", "mjpeg")])
def test_a_given_rate_replaces_the_files(tmp_path, suffix, codec):
    source = Video(record(tmp_path / f"a.{suffix}", codec=codec), fps=2)
    assert source.states_rate == (suffix != "mjpeg")
    assert [(number(f), f.time_s) for f in source.frames()] == [(n, pytest.approx(n / 2)) for n in range(50)]
    assert not source.notices and source.read_s == pytest.approx(25)
    assert [number(frame) for frame in source.frames(start_s=15)] == list(range(30, 50))


@pytest.mark.parametrize(("rotation", "aspect", "square"), [(None, 2, (181, 68)), ((90, False), 0.5, (68, 181))])
def test_non_square_pixels_keep_their_positions_for_roads_and_are_undone_for_faces(tmp_path, rotation, aspect, square):
    path = record(tmp_path / "a.mp4", EVEN_S[:3], rotation=rotation, aspect=Fraction(2))
    stored, stretched = next(Video(path).frames()), next(open_media(path).frames())
    assert (sorted(stored.bounds[2:]), stored.pixel_aspect) == ([96, 128], aspect)
    assert stretched.pixels.shape[1::-1] == stretched.grey.shape[::-1] == square and stretched.pixel_aspect == 1


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["ts", "mkv", "mp4", "flv", "mpg"])
def test_what_follows_a_hole_is_read_at_its_true_time(tmp_path, suffix):
    path, noise = tmp_path / f"a.{suffix}", np.random.default_rng(0)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("flv" if suffix == "flv" else "mpeg2video", 25, {"g": "5", "qmax": "2"})
        stream.width, stream.height = 128, 96
        for _ in range(500):
            frame = av.VideoFrame.from_ndarray(noise.integers(0, 255, (96, 128, 3), np.uint8), "bgr24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(2**18))
    source = Video(path)
    times_s = [frame.time_s for frame in source.frames()]
    assert 400 < len(times_s) < 500 and times_s[-1] == pytest.approx(19.96)
    assert "damaged" in source.notices[0]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["ts", "mp4"])
def test_pictures_that_are_built_on_lost_ones_are_left_out(tmp_path, suffix):
    path, noise = tmp_path / f"a.{suffix}", np.random.default_rng(0)
    with av.open(str(path), "w") as container:
        options = {"g": "100", "sc_threshold": "0", "preset": "ultrafast", "qp": "20"}
        stream = container.add_stream("libx264", 25, options)
        stream.width, stream.height = 128, 96
        for index in range(300):
            pixels = noise.integers(0, 255, (96, 128, 3), np.uint8) // 8 + picture(index % 50) // 2
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode())
    with path.open("r+b") as file:
        file.seek(path.stat().st_size * 2 // 5)
        file.write(bytes(path.stat().st_size // 15))
    shown = [round(frame.time_s * 25) for frame in Video(path).frames()]
    assert [index for index in shown if not 115 < index < 125] == [*range(116), *range(200, 300)]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_rotation_matrix_is_obeyed_by_every_view_of_the_frame(tmp_path, quarters, mirrored):
    frame = next(Video(record(tmp_path / "a.mp4", EVEN_S[:3], rotation=(90 * quarters, mirrored))).frames())
    expected = np.rot90(picture(0), quarters)[:, :: -1 if mirrored else 1]
    assert np.abs(frame.pixels.astype(int) - expected).mean() < 4
    assert np.corrcoef(frame.grey.ravel(), (expected @ (0.11, 0.59, 0.3)).ravel())[0, 1] > 0.95
    part = frame.crop_and_resize(Region(0, 0, 96, 96), (48, 48))
    assert np.abs(part.astype(int) - expected[:96:2, :96:2]).mean() < 6


@pytest.mark.parametrize(("suffix", "options"), [("mp4", {"movflags": "faststart"}), ("mkv", {}), ("avi", {})])
def test_a_video_cut_short_is_read_as_far_as_it_goes_and_says_so(tmp_path, suffix, options):
    path = record(tmp_path / f"a.{suffix}", codec="mjpeg", **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    source = Video(path)
    assert 10 < len(list(source.frames())) < 40
    assert "cut short" in source.notices[0] and path.name in source.notices[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mp4", b"", "is empty"),
        ("a.mp4", b"words " * 500, "not a photo or video"),
        ("a.txt", b"words\n" * 500, "video"),
    ],
)
def test_what_is_no_video(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FileError, match=message):
        Video(tmp_path / name)


def test_frames_past_the_limit_are_not_decoded_whatever_size_the_file_states(tmp_path, monkeypatch):
    path = mjpeg(tmp_path / "a.mkv", Image.new("RGB", (640, 480)), stated_size=(64, 48))
    assert Video(path).bounds.width == 640
    monkeypatch.setattr(video, "MAX_FRAME_PIXELS", 100 * 100)
    with pytest.raises(FileError, match="megapixels"):
        Video(path)


def test_frames_past_the_limit_are_refused(tmp_path, monkeypatch):
    path = record(tmp_path / "a.mp4")
    monkeypatch.setattr(video, "MAX_FRAME_PIXELS", 100 * 100)
    with pytest.raises(FileError, match="megapixels"):
        Video(path)


def test_frames_coded_as_png_with_a_colour_profile(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    first, second = (Image.fromarray(picture(index)) for index in range(2))
    first.save(tmp_path / "a.apng", save_all=True, append_images=[second], icc_profile=profile, duration=40)
    assert [number(frame) for frame in Video(tmp_path / "a.apng").frames()] == [0, 1]
