"""The detectors of road users, by name or by file."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path

from tallycam.nets.assets import ModelFile, model_files
from tallycam.nets.methods import Methods
from tallycam.objects.detr import Detr
from tallycam.objects.motion import Motion
from tallycam.objects.yolo import Yolo
from tallycam.tracking.detector import Detector


def _stock_yolo(name: str, device: str) -> Detector:
    return Yolo(model_files(name)[0], device)


_YOLOS = ("yolox-nano", "yolox-tiny", "yolox-s", "yolov5n", "yolov5s")
_MAKERS: dict[str, Callable[[str], Detector]] = {
    **{name: partial(_stock_yolo, name) for name in _YOLOS},
    "detr": Detr,
    "motion": lambda device: Motion(),
}
DETECTORS = Methods("detector", _MAKERS, preference=("yolox-nano", "detr", "motion"))


def road_user_detector(name_or_file: str | PathLike[str] | None, device: str) -> Detector:
    name = str(name_or_file or DETECTORS.default)
    if name not in DETECTORS.makers and (Path(name).suffix or Path(name).is_file()):
        return Yolo(ModelFile.at(Path(name)), device)
    return DETECTORS.make(name, device)
