"""Small video files with chosen codecs, sizes and times."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image


def mjpeg(path: Path, picture: Image.Image, stated_size: tuple[int, int]) -> Path:
    picture.save(path.with_suffix(".jpg"), quality=30)
    with av.open(path, "w") as container:
        stream = container.add_stream("mjpeg", 5, width=stated_size[0], height=stated_size[1], pix_fmt="yuvj420p")
        for number in range(15):
            packet = av.Packet(path.with_suffix(".jpg").read_bytes())
            packet.stream, packet.pts, packet.dts, packet.time_base = stream, number, number, 1 / stream.average_rate
            container.mux(packet)
    return path


EVEN_S = [step / 25 for step in range(50)]


def picture(index):
    """A white bar tells its number, and a red corner its way up."""
    pixels = np.full((96, 128, 3), 40, np.uint8)
    pixels[:24, :24], pixels[64:80, 2 * index : 2 * index + 8] = (0, 0, 255), 255
    return pixels


def record(path, times_s=EVEN_S, codec="libx264", rotation=None, rate=25, aspect=None, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate, {"g": "12"})
        stream.width, stream.height = 128, 96
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if rotation:
            stream.set_display_rotation(*rotation)
        for index, time_s in enumerate(times_s):
            frame = av.VideoFrame.from_ndarray(picture(index), "bgr24")
            frame.pts, frame.time_base = round(time_s * rate), 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
