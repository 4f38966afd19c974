"""Guessing one of two labels from a face's appearance. Nothing in the register may import this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels
from tallycam.faces.align import without_margin
from tallycam.learn.classifiers import BinaryClassifier, Recipe
from tallycam.learn.model_file import open_model, write_model
from tallycam.media.frame import rescale
from tallycam.nets import layers
from tallycam.nets.assets import fetch_model_files
from tallycam.nets.methods import MethodRegistry
from tallycam.nets.runtime import CompiledNet, Graph, ops, ov, read_graph

Features = Callable[[Pixels], Floats]
"""From aligned crops to a row each."""

# SFace's final embedding keeps little but identity. Its 23rd layer of 27 still describes appearance.
_LAYER = 22
_HOG_PX = 64
_FAR_SCALES = (0.2, 0.55)


def _middle_of_sface(path: Path) -> Graph:
    graph = read_graph(path)
    layer = [node for node in graph.get_ordered_ops() if node.get_type_name() == "PRelu"][_LAYER]
    quarters = ov.opset1.avg_pool(layer, [7, 7], [0, 0], [0, 0], [7, 7], True)
    flat = ops.reshape(quarters, [1, -1], False)
    return layers.add_preprocessing(layers.make_graph([flat], graph.get_parameters()[0]), "rgb")


def _sface(device: str) -> Features:
    net = CompiledNet(_middle_of_sface, fetch_model_files("sface")[0], device=device, throughput=True)
    return lambda crops: net.infer_many(without_margin(crops))


def _grey(crop: Pixels, side_px: int) -> Pixels:
    return cv2.cvtColor(cv2.resize(crop, (side_px, side_px), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2GRAY)


def _pixels(crops: Pixels) -> Floats:
    return np.array([cv2.equalizeHist(_grey(crop, 10)).ravel() for crop in without_margin(crops)], np.float32)


def _hog(crops: Pixels) -> Floats:
    descriptor = cv2.HOGDescriptor((_HOG_PX, _HOG_PX), (16, 16), (8, 8), (8, 8), 9)
    return np.array([descriptor.compute(_grey(crop, _HOG_PX)) for crop in crops], np.float32)


FEATURES = MethodRegistry[Features](
    "features", {"sface": _sface, "hog": lambda device: _hog, "pixels": lambda device: _pixels}, ("sface", "hog")
)
_WIDTHS = {"sface": 2048, "hog": 1764, "pixels": 100}


def extract_training_features(describe: Features, crops: Pixels) -> Floats:
    """Return (crops, 2, features): each face, and a low-resolution copy, so that blur is not taken for smooth skin."""
    scales = np.random.default_rng(len(crops)).uniform(*_FAR_SCALES, len(crops))
    blurred = np.array(
        [cv2.resize(rescale(crop, scale), crop.shape[:2]) for crop, scale in zip(crops, scales, strict=True)]
    )
    return np.stack([describe(crops), describe(blurred)], axis=1)


@dataclass(frozen=True)
class GenderModel:
    features: str
    labels: Sequence[str]  # two
    classifier: BinaryClassifier

    @classmethod
    def train(cls, features: str, rows: Floats, labels: Sequence[str], recipe: Recipe) -> Self:
        """Train on rows from `extract_training_features`, with a label for each face."""
        label_pair = sorted(set(labels))
        targets = np.repeat(np.array(labels) == label_pair[1], rows.shape[1])
        return cls(features, label_pair, BinaryClassifier.train(rows.reshape(len(targets), -1), targets, recipe))

    def predict(self, rows: Floats) -> list[str]:
        return [self.labels[int(margin > 0)] for margin in self.classifier.margins(rows)]

    def write(self, path: Path) -> None:
        write_model(path, "gender", {"features": self.features, "labels": self.labels}, self.classifier.arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        with open_model(path, "gender") as (metadata, arrays):
            first, second = map(str, metadata["labels"])
            model = cls(metadata["features"], (first, second), BinaryClassifier(arrays))
            model.predict(np.zeros((1, _WIDTHS[model.features])))
            return model
