"""A trained two-stage detector, and its file."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from tallycam import settings
from tallycam.boxes import Floats, Pixels, sizes
from tallycam.errors import MissingAssetError
from tallycam.learn.bp_network import sigmoid
from tallycam.learn.model_file import open_model, write_model
from tallycam.learn.rcnn.deltas import apply_deltas
from tallycam.learn.rcnn.proposers import Arrays, NetworkProposer, RegionProposer, SelectiveSearchProposer
from tallycam.media.frame import rescale
from tallycam.messages import Hint, Message
from tallycam.nets.assets import ModelFile, fetch_model_files

METHODS: dict[str, type[SelectiveSearchProposer | NetworkProposer]] = {
    "rcnn": SelectiveSearchProposer,
    "faster-rcnn": NetworkProposer,
}
BACKBONE = "resnet18"
FACE = "face"
CONFIDENT_SCORE = 0.5
_WORKING_PX = 640
_MIN_SCORE = 0.1
_CONFIDENT_MARGIN, _MARGIN_SCALE = (
    -0.2,
    4.0,
)  # An SVM that was trained on few photos underrates new ones.


def resize_to_working_size(pixels: Pixels) -> tuple[Pixels, float]:
    scale = _WORKING_PX / max(pixels.shape[:2])
    return np.ascontiguousarray(rescale(pixels, scale)), scale


def site_model_path(site: str | PathLike[str] | None, method: str, faces: bool) -> Path:
    """The file of a model that is chosen by its method's name."""
    return (
        Path(site or settings.default_site_folder())
        / "detectors"
        / f"{method}-{'faces' if faces else 'road-users'}.npz"
    )


def find_site_model(site: Path | None, method: str, faces: bool) -> Path:
    """The file of a model that has been trained in this site."""
    if not (path := site_model_path(site, method, faces)).is_file():
        raise MissingAssetError(
            Message(
                f"{method} has not been trained on {'faces' if faces else 'road users'} in this site.",
                Hint(
                    cli=f"Run `tallycam rcnn train FOLDER --method {method}` on labelled boxes, or give a "
                    "model's file.",
                    web="Choose another detector.",
                    python=f"Call `train_rcnn` with the method {method} on labelled boxes, or give a model's file.",
                ),
            )
        )
    return path


@dataclass(frozen=True)
class RcnnModel:
    method: str
    kinds: list[str]
    photos: int  # that it was trained on
    boxes: int
    first_stage: Arrays
    weights: Floats  # (features, kinds + 4): an SVM for each kind, then the box regression
    biases: Floats

    def write(self, path: Path) -> None:
        metadata = {"method": self.method, "kinds": self.kinds, "photos": self.photos, "boxes": self.boxes}
        write_model(path, "rcnn", metadata, self.first_stage | {"weights": self.weights, "biases": self.biases})

    @classmethod
    def read(cls, path: Path) -> Self:
        with open_model(path, "rcnn") as (metadata, arrays):
            model = cls(**metadata, weights=arrays.pop("weights"), biases=arrays.pop("biases"), first_stage=arrays)
            if model.method not in METHODS or model.weights.shape[1] != len(model.kinds) + 4:
                raise ValueError
            return model


class TwoStageDetector:
    def __init__(self, path: Path, device: str) -> None:
        self.model = RcnnModel.read(path)
        (backbone,) = fetch_model_files(BACKBONE)
        self.models = [ModelFile.from_path(path, self.model.method), backbone]
        self._proposer: RegionProposer = METHODS[self.model.method](backbone, device)

    @classmethod
    def load_from_site(cls, method: str, faces: bool, device: str, site: Path | None = None) -> Self:
        return cls(find_site_model(site, method, faces), device)

    def candidates(self, pixels: Pixels) -> tuple[Floats, Floats]:
        """Regressed boxes that may still overlap, and their scores for each class."""
        picture, scale = resize_to_working_size(pixels)
        proposals, extract_features = self._proposer.propose(picture, self.model.first_stage)
        if not len(proposals):
            return np.empty((0, 4)), np.empty((0, len(self.model.kinds)))
        outputs = extract_features(proposals) @ self.model.weights + self.model.biases
        xyxy = (apply_deltas(proposals, outputs[:, -4:]) / scale).clip(0, pixels.shape[1::-1] * 2)
        scores = sigmoid(_MARGIN_SCALE * (outputs[:, :-4] - _CONFIDENT_MARGIN))
        likely = (scores.max(axis=1) > _MIN_SCORE) & (sizes(xyxy).min(axis=1) > 1)
        return xyxy[likely], scores[likely]
