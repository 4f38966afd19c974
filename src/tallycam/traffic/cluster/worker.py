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
from tallycam.files import replacing
from tallycam.media.video import Video
from tallycam.nets import catalogue, runtime
from tallycam.nets.assets import ModelFile, hashes
from tallycam.objects.methods import road_user_detector
from tallycam.progress import Progress
from tallycam.tracking.detector import Detector
from tallycam.traffic.cluster.messages import NeedsFilesError
from tallycam.traffic.footage.clip import Clip
from tallycam.traffic.footage.track_store import fingerprint

_BLOCK_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Recipe:
    """How to make the driver's detector."""

    detector: str | None
    device: str
    models: tuple[ModelFile, ...]
    sizes_bytes: tuple[int, ...]

    @classmethod
    def of(cls, detector: Detector, name_or_file: str | None, device: str) -> Self:
        models = tuple(replace(one, path=one.path.absolute()) for one in detector.models)
        return cls(name_or_file, device, models, tuple(one.path.stat().st_size for one in models))


_detectors: dict[Recipe, Detector] = {}  # A worker's process serves one count.


def work(packed: bytes, first: int, files: Any) -> Iterator[tuple[int, bytes] | str]:
    """Each stretch, or as text a fault that no other attempt would mend."""
    job, recipe = pickle.loads(packed)
    os.environ["TALLYCAM_OFFLINE"] = "1"
    runtime.limit_cores(1)  # Ray runs a worker for each.
    cv2.setNumThreads(1)
    clip: Clip = job.clip
    faults = list[Exception]()
    is_here = _is_here(clip.path, clip.content)

    def opened(_: Progress) -> Video:
        if is_here:
            return clip.open()
        return clip.open(file=io.BufferedReader(_Remote(files, clip.path, clip.content[0], faults), _BLOCK_BYTES))

    try:
        if recipe not in _detectors:
            _detectors[recipe] = _own_detector(recipe) or _fetched_detector(recipe, files, faults)
        for stretch in replace(job, first=first).run(opened, _detectors[recipe]):
            if faults:  # To FFmpeg, a failed read looked like the video's end.
                break
            yield stretch
    except TallycamError as error:
        if not faults:
            yield f"On the worker {socket.gethostname()}: {error}"
    if faults:
        raise faults[0]


def _is_here(path: Path, content: tuple[int, str]) -> bool:
    with suppress(FileError, OSError):
        return path.is_file() and fingerprint(path)[::2] == content
    return False


def _own_detector(recipe: Recipe) -> Detector | None:
    with suppress(TallycamError):
        detector = road_user_detector(recipe.detector, recipe.device)
        return detector if hashes(detector.models) == hashes(recipe.models) else None
    return None


def _fetched_detector(recipe: Recipe, files: Any, faults: list[Exception]) -> Detector:
    folder = settings.cache_folder() / "received" / "-".join(one.sha256[:16] for one in recipe.models)
    stock = {(asset.name, Path(asset.file).name): asset.file for asset in catalogue.MODELS}
    detector: str | Path | None = recipe.detector
    for model, size_bytes in zip(recipe.models, recipe.sizes_bytes, strict=True):
        path = folder / stock.get((model.name, model.path.name), model.path.name)
        if not (path.is_file() and ModelFile.at(path).sha256 == model.sha256):
            remote = _Remote(files, model.path, size_bytes, faults)
            with replacing(path) as draft, draft.open("wb") as file:
                shutil.copyfileobj(remote, file, _BLOCK_BYTES)
            if ModelFile.at(path).sha256 != model.sha256:
                raise FileError(model.path, "was changed while the count ran")
        if model is recipe.models[0] and (model.name, model.path.name) not in stock:
            detector = path
    os.environ["TALLYCAM_ASSETS"] = str(folder)
    return road_user_detector(detector, recipe.device)


class _Remote(io.RawIOBase):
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
