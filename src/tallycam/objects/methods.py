"""The detectors of road users, by name or by file."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path

from tallycam.learn.model_file import is_model
from tallycam.learn.rcnn import model as rcnn
from tallycam.nets.assets import ModelFile, model_files
from tallycam.nets.methods import Methods
from tallycam.objects.atss import Atss
from tallycam.objects.detr import Detr
from tallycam.objects.motion import Motion
from tallycam.objects.rcnn import RcnnRoadUsers
from tallycam.objects.taught import Taught, is_taught
from tallycam.objects.yolo import Yolo
from tallycam.tracking.detector import Detector

DEFAULT_MODELS = (Atss.name, "yolox-nano")


def _stock_yolo(name: str, device: str) -> Detector:
    return Yolo(model_files(name)[0], device)


def _intel(device: str) -> Detector:
    files, (yolo,) = map(model_files, DEFAULT_MODELS)
    return Atss(files, Yolo(yolo, device), device)


def _site_rcnn(name: str, device: str, site: Path | None = None) -> Detector:
    return RcnnRoadUsers(rcnn.TwoStage.of_site(name, False, device, site))


def _from_file(name: str, device: str) -> Detector | None:
    path = Path(name)
    if is_taught(path):
        return Taught(ModelFile.at(path), device)
    if path.suffix == ".npz" or is_model(path):
        return RcnnRoadUsers(rcnn.TwoStage(path, device))
    return Yolo(ModelFile.at(path), device) if path.suffix or path.is_file() else None


_YOLOS = ("yolox-nano", "yolox-tiny", "yolox-s", "yolov5n", "yolov5s")
_MAKERS: dict[str, Callable[[str], Detector]] = {
    Atss.name: _intel,
    **{name: partial(_stock_yolo, name) for name in _YOLOS},
    "detr": Detr,
    **{name: partial(_site_rcnn, name) for name in rcnn.METHODS},
    "motion": lambda device: Motion(),
}
DETECTORS = Methods("detector", _MAKERS, preference=(Atss.name, "yolox-nano", "detr", "motion"), otherwise=_from_file)


def road_user_detector(name_or_file: str | PathLike[str] | None, device: str, site: Path | None = None) -> Detector:
    """`site` is where an R-CNN is looked for by name."""
    name = str(name_or_file or DETECTORS.default)
    return _site_rcnn(name, device, site) if name in rcnn.METHODS else DETECTORS.make(name, device)


def located_detector(name_or_file: str | PathLike[str] | None, folder: Path) -> str | None:
    """A method's name as it is, and a file's whole path from `folder`. A taught model's name need have no ending."""
    if not name_or_file:
        return None
    path = folder / name_or_file
    return str(path if str(name_or_file) not in _MAKERS and (path.suffix or path.is_file()) else name_or_file)
