import math
import os
import struct
import tracemalloc
import zlib
from datetime import datetime
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from tallycam.errors import FileError
from tallycam.media.opening import open_media
from tallycam.media.photo import MAX_BYTES, MAX_PIXELS, Photo, read_photo

FORMATS = ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF", "PPM"]
# What a camera must store, under each orientation tag, for the picture to show upright.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}
CARD = (
    np.array([[(200, 60, 60), (60, 200, 60)], [(60, 60, 200), (255, 255, 255)]], np.uint8).repeat(32, 0).repeat(48, 1)
)


def shows(path, rgb=CARD):
    pixels = open_media(path).frame.pixels
    return pixels.shape == rgb.shape and np.abs(pixels[..., ::-1].astype(int) - rgb).mean() < 4


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_is_read_by_its_content_under_any_name(tmp_path, kind):
    path = tmp_path / "Zoë 김민준: 1%d.jpg"
    Image.fromarray(CARD).save(path, kind)
    assert shows(path)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_upright(tmp_path, kind, orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    Image.fromarray(STORED[orientation](CARD)).save(tmp_path / "photo", kind, exif=tags.tobytes())
    assert shows(tmp_path / "photo")


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("CMYK", "JPEG"), ("RGBA", "PNG"), ("RGBA", "HEIF"), ("P", "PNG"), ("LAB", "TIFF"), ("YCbCr", "TIFF")],
)
def test_every_colour_mode_keeps_its_colours(tmp_path, mode, kind):
    Image.fromarray(CARD).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / "photo", kind)
    assert shows(tmp_path / "photo")


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("u2", 4095), ("i4", 2**20), ("f4", 1)])
def test_grey_of_any_depth_is_scaled_not_clipped(tmp_path, dtype, white):
    grey = cv2.cvtColor(CARD, cv2.COLOR_RGB2GRAY)
    Image.fromarray((grey / 255 * white).astype(dtype)).save(tmp_path / "photo.tiff")
    assert shows(tmp_path / "photo.tiff", np.dstack([grey] * 3))


def test_sixteen_bit_colour_and_one_bit_and_transparency(tmp_path):
    cv2.imwrite(str(tmp_path / "deep.png"), CARD[..., ::-1].astype(np.uint16) * 257)
    Image.new("1", (96, 64), 1).save(tmp_path / "bit.png")
    Image.new("LA", (96, 64), (0, 0)).save(tmp_path / "clear.png")
    assert shows(tmp_path / "deep.png")
    assert all(shows(tmp_path / name, np.full_like(CARD, 255)) for name in ("bit.png", "clear.png"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_damaged_tags_do_not_spoil_a_whole_picture(tmp_path, kind):
    Image.fromarray(CARD).save(tmp_path / "photo", kind, dpi=(72, 72), exif=b"Exif\0\0not really tags")
    assert shows(tmp_path / "photo")


def test_a_phone_photo_with_a_second_picture_is_a_photo_and_an_animation_is_a_video(tmp_path):
    for kind in ("MPO", "GIF"):
        Image.fromarray(CARD).save(tmp_path / kind, kind, save_all=True, append_images=[Image.fromarray(~CARD)])
    assert shows(tmp_path / "MPO")
    assert not isinstance(open_media(tmp_path / "GIF"), Photo)


@pytest.mark.parametrize("kind", ["JPEG", "HEIF", "PNG"])
@pytest.mark.parametrize(
    ("clock", "zone", "expected"),
    [
        ("2026:05:03 09:10:00", "+02:00", "2026-05-03T09:10:00+02:00"),
        ("2026:05:03 09:10:00", "   :  ", "2026-05-03T09:10:00"),
        ("0000:00:00 00:00:00", "", None),
    ],
)
def test_the_time_a_photo_was_taken(tmp_path, kind, clock, zone, expected):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    tags.get_ifd(ExifTags.IFD.Exif).update(
        {ExifTags.Base.DateTimeOriginal: clock, ExifTags.Base.OffsetTimeOriginal: zone}
    )
    Image.fromarray(CARD).save(tmp_path / "photo", kind, exif=tags.tobytes())
    assert read_photo(tmp_path / "photo").taken_at == (expected and datetime.fromisoformat(expected))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "HEIF"])
def test_a_photo_above_the_working_size_is_shrunk(tmp_path, kind):
    Image.fromarray(CARD.repeat(4, 0).repeat(4, 1)).save(tmp_path / "photo", kind)
    photo = read_photo(tmp_path / "photo", working_pixels=96 * 64)
    assert photo.is_downscaled and np.abs(photo.frame.pixels[..., ::-1].astype(int) - CARD).mean() < 4


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("share", [0.01, 0.6])
def test_a_truncated_photo_is_refused(tmp_path, kind, share):
    path = tmp_path / "photo.jpg"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)).save(path, kind)
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(FileError, match=r"photo\.jpg: .*cut short"):
        open_media(path)


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.jpg", lambda path: path.touch(), "is empty"),
        ("a.jpg", lambda path: None, "No such file"),
        ("a.jpg", os.mkfifo, "not an ordinary file"),
        ("a.jpg", os.mkdir, "cannot be read"),
        ("a.txt", lambda path: path.write_text("notes\n" * 500), "no photo or video"),
        ("a.docx", lambda path: path.write_bytes(b"PK\3\4" + bytes(500)), "not a photo or video"),
    ],
)
def test_what_is_no_photo_is_named_with_its_cause(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(FileError, match=f"{name}: .*{cause}"):
        open_media(tmp_path / name)


def png_claiming(path, side_px):
    Image.new("RGB", (8, 8)).save(path, "PNG")
    file = bytearray(path.read_bytes())
    file[16:24] = struct.pack(">II", side_px, side_px)
    file[29:33] = struct.pack(">I", zlib.crc32(file[12:29]))
    path.write_bytes(file)


@pytest.mark.parametrize("side_px", [17_400, 100_000])
def test_too_many_pixels_are_refused_before_decoding(tmp_path, monkeypatch, side_px):
    assert MAX_PIXELS > 16_320 * 12_240  # a 200-megapixel phone
    png_claiming(tmp_path / "huge.png", side_px)
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load", lambda _: pytest.fail("decoded"))
    with pytest.raises(FileError, match="more than 300 megapixels"):
        open_media(tmp_path / "huge.png")


def test_a_photo_whose_decoding_would_take_too_much_memory_is_refused_first(tmp_path, monkeypatch):
    png_claiming(tmp_path / "huge.png", 17_290)
    for name, progressive in (("plain.jpg", False), ("progressive.jpg", True)):
        Image.fromarray(CARD).save(tmp_path / name, progressive=progressive, subsampling=0)
    with pytest.raises(FileError, match=r"PNG of more than 160 megapixels.*JPEG"):
        open_media(tmp_path / "huge.png")
    monkeypatch.setattr("tallycam.media.photo._MAX_DECODING_BYTES", 6 * 96 * 64)
    assert shows(tmp_path / "plain.jpg")
    with pytest.raises(FileError, match="progressive JPEG"):
        open_media(tmp_path / "progressive.jpg")


def test_a_heic_of_odd_size_is_read_whole_or_refused(tmp_path, monkeypatch):
    Image.fromarray(CARD[:63, :95]).save(tmp_path / "odd.heic")
    assert shows(tmp_path / "odd.heic", CARD[:63, :95])
    monkeypatch.setattr("tallycam.media.photo._MAX_DECODING_BYTES", 1)
    with pytest.raises(FileError, match="megapixels"):
        read_photo(tmp_path / "odd.heic")


@pytest.mark.slow
@pytest.mark.parametrize("orientation", STORED)
def test_a_phones_largest_heic_is_read_by_tiles_with_the_same_result(tmp_path, monkeypatch, orientation):
    tags, path = Image.Exif(), tmp_path / "tiled.heic"
    tags[ExifTags.Base.Orientation] = orientation
    smooth = cv2.resize(np.random.default_rng(0).integers(0, 255, (3, 4, 3), np.uint8), (140, 100))
    Image.fromarray(smooth).save(path, tile_size=64, exif=tags.tobytes(), enc_params={"preset": "ultrafast"})
    whole = {most: read_photo(path, most).frame.pixels for most in (14_000, 1600)}
    monkeypatch.setattr("tallycam.media.photo._MAX_DECODING_BYTES", 1)
    monkeypatch.setattr("pillow_heif.open_heif", None)
    for most, pixels in whole.items():
        assert np.abs(read_photo(path, most).frame.pixels.astype(int) - pixels).mean() < 0.5
    os.truncate(path, path.stat().st_size - 100)
    with pytest.raises(FileError):
        read_photo(path)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 400), st.integers(1, 2000))
def test_reading_in_bands_gives_the_same_pixels(tmp_path_factory, width, height, band_pixels, working_pixels):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 255, (height, width, 3), np.uint8))
    image.save(path := tmp_path_factory.getbasetemp() / "bands.png")
    with patch("tallycam.media.photo._BAND_PIXELS", band_pixels):
        pixels = read_photo(path, working_pixels).frame.pixels
    assert np.array_equal(pixels[..., ::-1], image.reduce(math.ceil((width * height / working_pixels) ** 0.5)))


@pytest.mark.parametrize("kind", FORMATS)
def test_too_many_bytes_are_refused_before_reading(tmp_path, kind):
    Image.fromarray(CARD).save(tmp_path / "huge", kind)
    os.truncate(tmp_path / "huge", MAX_BYTES + 1)
    tracemalloc.start()
    try:
        with pytest.raises(FileError, match="larger than 1 GiB"):
            open_media(tmp_path / "huge")
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_the_limit_on_bytes_is_not_for_videos(tmp_path, monkeypatch):
    from tests.support.people import filmed

    monkeypatch.setattr("tallycam.media.photo.MAX_BYTES", 100)
    assert len(list(open_media(filmed([CARD] * 3, tmp_path / "clip.mp4")).frames())) == 3
