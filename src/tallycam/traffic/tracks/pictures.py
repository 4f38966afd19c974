"""The pictures that are gathered while a segment is tracked, and stored with its tracks."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tallycam.boxes import Region
from tallycam.media.frame import Frame
from tallycam.tracking.track import VRU_CLASSES, Track
from tallycam.traffic.tracks.preview import Preview, PreviewEncoder
from tallycam.traffic.tracks.site_picture import SitePictureMaker

# The sides of thumbnails. A walker's or a rider's is smaller, so that it shows no face.
_VEHICLE_PX, _VRU_PX = 112, 72


@dataclass(frozen=True)
class SegmentPictures:
    preview: Preview
    thumbnails: list[bytes]  # a JPEG for each of the segment's tracks, or nothing for one that was never seen well
    site_picture: bytes  # a JPEG in some segments, and nothing in the others

    def to_arrays(self) -> dict[str, Any]:
        files = {"preview": self.preview.video, "thumbnails": b"".join(self.thumbnails), "site": self.site_picture}
        return {name: np.frombuffer(content, np.uint8) for name, content in files.items()} | {
            "preview_s": self.preview.time_s,
            "thumbnail_bytes": np.array([len(thumbnail) for thumbnail in self.thumbnails], int),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        joined, ends = arrays["thumbnails"].tobytes(), arrays["thumbnail_bytes"].cumsum().tolist()
        thumbnails = [joined[start:stop] for start, stop in itertools.pairwise([0, *ends])]
        return cls(Preview(arrays["preview"].tobytes(), arrays["preview_s"]), thumbnails, arrays["site"].tobytes())


class PictureRecorder:
    def __init__(self, bounds: Region, site_picture: SitePictureMaker | None) -> None:
        self._preview, self._site_picture = PreviewEncoder(bounds), site_picture

    def add_frame(self, frame: Frame) -> None:
        self._preview.add_frame(frame)
        if self._site_picture:
            self._site_picture.add_frame(frame)

    def finish(self, tracks: Iterable[Track]) -> SegmentPictures:
        site_picture = self._site_picture.finish() if self._site_picture else b""
        return SegmentPictures(self._preview.finish(), list(map(_make_thumbnail, tracks)), site_picture)


def _make_thumbnail(track: Track) -> bytes:
    side_px = _VRU_PX if track.class_name in VRU_CLASSES else _VEHICLE_PX
    return track.crops[0].make_thumbnail(side_px) if track.crops else b""
