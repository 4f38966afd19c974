"""The detectors of road users, by name or by file."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path

from tallycam.learn.model_file import is_model
from tallycam.learn.rcnn import model as rcnn
from tallycam.nets.assets import ModelFile, fetch_model_files
from tallycam.nets.methods import MethodRegistry
from tallycam.objects.atss import Atss
from tallycam.objects.detr import Detr
from tallycam.objects.motion import MotionDetector
from tallycam.objects.rcnn import RcnnRoadDetector
from tallycam.objects.taught import TaughtDetector, is_taught
from tallycam.objects.yolo import Yolo
from tallycam.tracking.detector import Detector

DEFAULT_MODELS = (Atss.name, "yolox-nano")


def _load_stock_yolo(name: str, device: str) -> Detector:
    return Yolo(fetch_model_files(name)[0], device)


def _load_intel(device: str) -> Detector:
    files, (yolo,) = map(fetch_model_files, DEFAULT_MODELS)
    return Atss(files, Yolo(yolo, device), device)


def _load_site_rcnn(name: str, device: str, site: Path | None = None) -> Detector:
    return RcnnRoadDetector(rcnn.TwoStageDetector.load_from_site(name, False, device, site))


def _load_from_file(name: str, device: str) -> Detector | None:
    path = Path(name)
    if is_taught(path):
        return TaughtDetector(ModelFile.from_path(path), device)
    if path.suffix == ".npz" or is_model(path):
        return RcnnRoadDetector(rcnn.TwoStageDetector(path, device))
    return Yolo(ModelFile.from_path(path), device) if path.suffix or path.is_file() else None


_YOLO_NAMES = ("yolox-nano", "yolox-tiny", "yolox-s", "yolov5n", "yolov5s")
_FACTORIES: dict[str, Callable[[str], Detector]] = {
    Atss.name: _load_intel,
    **{name: partial(_load_stock_yolo, name) for name in _YOLO_NAMES},
    "detr": Detr,
    **{name: partial(_load_site_rcnn, name) for name in rcnn.METHODS},
    "motion": lambda device: MotionDetector(),
}
DETECTORS = MethodRegistry(
    "detector", _FACTORIES, preference=(Atss.name, "yolox-nano", "detr", "motion"), fallback_factory=_load_from_file
)


def load_road_detector(name_or_file: str | PathLike[str] | None, device: str, site: Path | None = None) -> Detector:
    """`site` is where an R-CNN is looked for by name."""
    name = str(name_or_file or DETECTORS.default)
    return _load_site_rcnn(name, device, site) if name in rcnn.METHODS else DETECTORS.make(name, device)


def resolve_detector_path(name_or_file: str | PathLike[str] | None, folder: Path) -> str | None:
    """Return a method's name unchanged, or a file's path joined to `folder`. A taught model may have no suffix."""
    if not name_or_file:
        return None
    path = folder / name_or_file
    return str(path if str(name_or_file) not in _FACTORIES and (path.suffix or path.is_file()) else name_or_file)
