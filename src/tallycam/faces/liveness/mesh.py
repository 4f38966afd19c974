"""The face mesh, and the measures of eyes, mouth and head that are read from it."""

import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tallycam.boxes import Floats, Pixels, centres, sizes
from tallycam.faces.align import warp_crops
from tallycam.nets import layers
from tallycam.nets.assets import fetch_model_files
from tallycam.nets.runtime import CompiledNet, Graph, read_graph

_SIDE_PX = 256
_MARGIN = 1.5
_EYES = ((33, 133, 160, 144, 158, 153), (263, 362, 387, 373, 385, 380))  # corners, then two pairs of lids
_MOUTH = (78, 308, 13, 14)
_NOSE, _BROW, _LIP, _LEFT_CHEEK, _RIGHT_CHEEK = 1, 10, 0, 234, 454


class FacePose(NamedTuple):
    eyes: float  # height over width, of the wider-open eye
    mouth: float  # the same between the lips
    # Where the nose stands between the cheeks, and between brow and lip. Tilting or waving a flat
    # photo moves all of these points alike, so only a real head changes the two.
    yaw: float
    pitch: float


def _mesh(path: Path) -> Graph:
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as bundle:
                original = read_graph(Path(bundle.extract("face_landmarks_detector.tflite", folder)))
        except zipfile.BadZipFile as error:
            raise ValueError(error) from error
        original.reshape([1, _SIDE_PX, _SIDE_PX, 3])
        graph = layers.make_graph([original.get_results()[0].input_value(0)], original.get_parameters()[0])
        return layers.add_preprocessing(graph, "rgb", 0, 255, layout="NHWC")


def _aspect(points: Floats) -> float:
    width, *heights = np.linalg.norm(points[::2] - points[1::2], axis=1)
    return float(np.mean(heights) / max(width, 1e-6))


class FaceMesh:
    def __init__(self, device: str) -> None:
        self.models = fetch_model_files("face-mesh")
        self._net = CompiledNet(_mesh, self.models[0], device=device)

    def points(self, pixels: Pixels, xyxy: Floats, eyes: Floats) -> Floats:
        """(478, 3), in the pixels of a levelled crop."""
        tilt = complex(*(eyes[1] - eyes[0]))
        rotation = _SIDE_PX / (_MARGIN * sizes(xyxy).max()) * np.exp(-1j * np.angle(tilt))
        shift = _SIDE_PX * (0.5 + 0.5j) - rotation * complex(*centres(xyxy))
        (crop,) = warp_crops(pixels, np.array([rotation]), np.array([shift]), _SIDE_PX)
        return self._net(crop)[0].reshape(-1, 3)

    def pose(self, pixels: Pixels, xyxy: Floats, eyes: Floats) -> FacePose:
        points = self.points(pixels, xyxy, eyes)[:, :2]
        axes = np.column_stack([points[_RIGHT_CHEEK] - points[_LEFT_CHEEK], points[_LIP] - points[_BROW]])
        offset = points[_NOSE] - (points[_LEFT_CHEEK] + points[_RIGHT_CHEEK]) / 2
        yaw, pitch = np.linalg.lstsq(axes, offset)[0].tolist()
        return FacePose(max(_aspect(points[list(eye)]) for eye in _EYES), _aspect(points[list(_MOUTH)]), yaw, pitch)
