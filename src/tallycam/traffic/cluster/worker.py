"""What a worker does with a job. A video or a model that it lacks is read from the driver's machine."""

import io
import os
import pickle
import shutil
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import cv2

from tallycam import settings
from tallycam.errors import FileError, TallycamError
from tallycam.files import atomic_write
from tallycam.media.video import Video
from tallycam.nets import catalogue, runtime
from tallycam.nets.assets import ModelFile, model_hashes
from tallycam.objects.methods import load_road_detector
from tallycam.progress import Progress
from tallycam.tracking.detector import Detector
from tallycam.traffic.cluster.messages import NeedsFilesError
from tallycam.traffic.tracks.cache import read_fingerprint
from tallycam.traffic.tracks.road_video import RoadVideo

_BLOCK_BYTES = 4 * 2**20


@dataclass(frozen=True)
class WorkerDetector:
    """How to make the driver's detector."""

    detector: str | None
    device: str
    models: tuple[ModelFile, ...]
    sizes_bytes: tuple[int, ...]

    @classmethod
    def from_detector(cls, detector: Detector, name_or_file: str | None, device: str) -> Self:
        models = tuple(replace(model, path=model.path.absolute()) for model in detector.models)
        return cls(name_or_file, device, models, tuple(model.path.stat().st_size for model in models))


_detectors: dict[WorkerDetector, Detector] = {}  # A worker's process serves one count.


def run_job(packed: bytes, first: int, files: Any) -> Iterator[tuple[int, bytes] | str]:
    """Yield each segment, or the text of an error that a retry would not fix."""
    job, worker_detector = pickle.loads(packed)
    os.environ["TALLYCAM_OFFLINE"] = "1"
    runtime.limit_inference_cores(1)  # Ray runs a worker for each.
    cv2.setNumThreads(1)
    video: RoadVideo = job.video
    errors = list[Exception]()
    is_local = _has_local_copy(video.path, video.fingerprint)

    def open_video(_: Progress) -> Video:
        if is_local:
            return video.open()
        return video.open(
            file=io.BufferedReader(_RemoteFile(files, video.path, video.fingerprint[0], errors), _BLOCK_BYTES)
        )

    try:
        if worker_detector not in _detectors:
            _detectors[worker_detector] = _load_local_detector(worker_detector) or _fetch_detector(
                worker_detector, files, errors
            )
        for segment in replace(job, first=first).run(open_video, _detectors[worker_detector]):
            if errors:  # To FFmpeg, a failed read looked like the video's end.
                break
            yield segment
    except TallycamError as error:
        if not errors:
            yield f"On the worker {socket.gethostname()}: {error.message}"
    if errors:
        raise errors[0]


def _has_local_copy(path: Path, fingerprint: tuple[int, str]) -> bool:
    with suppress(FileError, OSError):
        return path.is_file() and read_fingerprint(path)[::2] == fingerprint
    return False


def _load_local_detector(worker_detector: WorkerDetector) -> Detector | None:
    with suppress(TallycamError):
        detector = load_road_detector(worker_detector.detector, worker_detector.device)
        return detector if model_hashes(detector.models) == model_hashes(worker_detector.models) else None
    return None


def _fetch_detector(worker_detector: WorkerDetector, files: Any, errors: list[Exception]) -> Detector:
    folder = settings.cache_folder() / "received" / "-".join(model.sha256[:16] for model in worker_detector.models)
    stock = {(asset.name, Path(asset.file).name): asset.file for asset in catalogue.MODELS}
    detector: str | Path | None = worker_detector.detector
    for model, size_bytes in zip(worker_detector.models, worker_detector.sizes_bytes, strict=True):
        path = folder / stock.get((model.name, model.path.name), model.path.name)
        if not (path.is_file() and ModelFile.from_path(path).sha256 == model.sha256):
            remote = _RemoteFile(files, model.path, size_bytes, errors)
            with atomic_write(path) as draft, draft.open("wb") as file:
                shutil.copyfileobj(remote, file, _BLOCK_BYTES)
            if ModelFile.from_path(path).sha256 != model.sha256:
                raise FileError(model.path, "was changed while the count ran")
        if model is worker_detector.models[0] and (model.name, model.path.name) not in stock:
            detector = path
    os.environ["TALLYCAM_ASSETS"] = str(folder)
    return load_road_detector(detector, worker_detector.device)


class _RemoteFile(io.RawIOBase):
    """A file on the driver's machine. A failure is added to `errors`, since FFmpeg would swallow it."""

    def __init__(self, files: Any, path: Path, size_bytes: int, errors: list[Exception]) -> None:
        if files is None:
            raise NeedsFilesError
        self._files, self._size_bytes, self._offset = files, size_bytes, 0
        self.name = str(path)
        self._errors = errors

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = max(0, offset + (0, self._offset, self._size_bytes)[whence])
        return self._offset

    def readinto(self, buffer: Any) -> int:
        import ray

        try:
            block = ray.get(self._files.read.remote(self.name, self._offset, len(buffer)))
        except ray.exceptions.RayError as error:
            self._errors.append(error)
            return 0
        buffer[: len(block)] = block
        self._offset += len(block)
        return len(block)
