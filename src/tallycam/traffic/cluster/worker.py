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
    """Each stretch, or as text a fault that no other attempt would mend."""
    job, recipe = pickle.loads(packed)
    os.environ["TALLYCAM_OFFLINE"] = "1"
    runtime.limit_inference_cores(1)  # Ray runs a worker for each.
    cv2.setNumThreads(1)
    clip: RoadVideo = job.clip
    faults = list[Exception]()
    is_here = _has_local_copy(clip.path, clip.fingerprint)

    def opened(_: Progress) -> Video:
        if is_here:
            return clip.open()
        return clip.open(
            file=io.BufferedReader(_RemoteFile(files, clip.path, clip.fingerprint[0], faults), _BLOCK_BYTES)
        )

    try:
        if recipe not in _detectors:
            _detectors[recipe] = _load_local_detector(recipe) or _fetch_detector(recipe, files, faults)
        for stretch in replace(job, first=first).run(opened, _detectors[recipe]):
            if faults:  # To FFmpeg, a failed read looked like the video's end.
                break
            yield stretch
    except TallycamError as error:
        if not faults:
            yield f"On the worker {socket.gethostname()}: {error.message}"
    if faults:
        raise faults[0]


def _has_local_copy(path: Path, content: tuple[int, str]) -> bool:
    with suppress(FileError, OSError):
        return path.is_file() and read_fingerprint(path)[::2] == content
    return False


def _load_local_detector(recipe: WorkerDetector) -> Detector | None:
    with suppress(TallycamError):
        detector = load_road_detector(recipe.detector, recipe.device)
        return detector if model_hashes(detector.models) == model_hashes(recipe.models) else None
    return None


def _fetch_detector(recipe: WorkerDetector, files: Any, faults: list[Exception]) -> Detector:
    folder = settings.cache_folder() / "received" / "-".join(model.sha256[:16] for model in recipe.models)
    stock = {(asset.name, Path(asset.file).name): asset.file for asset in catalogue.MODELS}
    detector: str | Path | None = recipe.detector
    for model, size_bytes in zip(recipe.models, recipe.sizes_bytes, strict=True):
        path = folder / stock.get((model.name, model.path.name), model.path.name)
        if not (path.is_file() and ModelFile.from_path(path).sha256 == model.sha256):
            remote = _RemoteFile(files, model.path, size_bytes, faults)
            with atomic_write(path) as draft, draft.open("wb") as file:
                shutil.copyfileobj(remote, file, _BLOCK_BYTES)
            if ModelFile.from_path(path).sha256 != model.sha256:
                raise FileError(model.path, "was changed while the count ran")
        if model is recipe.models[0] and (model.name, model.path.name) not in stock:
            detector = path
    os.environ["TALLYCAM_ASSETS"] = str(folder)
    return load_road_detector(detector, recipe.device)


class _RemoteFile(io.RawIOBase):
    """A file on the driver's machine. A failure is added to `faults`, since FFmpeg would swallow it."""

    def __init__(self, files: Any, path: Path, size_bytes: int, faults: list[Exception]) -> None:
        if files is None:
            raise NeedsFilesError
        self._files, self._size_bytes, self._offset = files, size_bytes, 0
        self.name = str(path)
        self._faults = faults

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
            self._faults.append(error)
            return 0
        buffer[: len(block)] = block
        self._offset += len(block)
        return len(block)
