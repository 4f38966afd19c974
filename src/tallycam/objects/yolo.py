"""YOLOX, YOLOv5 and YOLOv8/11/26 from ONNX files, told apart by the shape of what they put out."""

import ast
import json
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from tallycam.boxes import Described, Detections, Floats, Pixels, around, centres, iou, sizes, unit
from tallycam.errors import FileError
from tallycam.media.frame import Frame, padded, padded_to_multiple, scaled
from tallycam.nets import layers
from tallycam.nets.assets import ModelFile
from tallycam.nets.runtime import Graph, Net, Node, cores, read_graph
from tallycam.objects.road_users import MIN_SCORE, kinds_of, road_users
from tallycam.tracking.detector import Habits
from tallycam.tracking.track import SLIM

Family = Literal["yolox", "anchors", "anchor-free", "end-to-end"]

_STRIDES = (8, 16, 32)
_PADDING = 114
_SAMPLES = np.stack(np.meshgrid(*[(-0.25, 0, 0.25)] * 2), axis=-1).reshape(-1, 2)  # in box sizes
_DEFAULT_SIDE_PX = 640


@cache
def cells(height: int, width: int) -> Floats:
    """Column, row and stride of every cell of the three grids, in the order of the output's rows."""
    grids = [np.meshgrid(np.arange(width // stride), np.arange(height // stride), stride) for stride in _STRIDES]
    return np.concatenate([np.stack(grid, axis=-1).reshape(-1, 3) for grid in grids]).astype(np.float32)


def _family(path: Path, shape: list[int], grid: int) -> Family:
    match shape:
        case [1, rows, columns] if rows == grid and columns > 5:
            return "yolox"
        case [1, rows, columns] if rows >= 3 * grid and columns > 5:
            return "anchors"  # YOLOv5
        case [1, rows, columns] if columns >= grid and rows > 4:
            return "anchor-free"  # YOLOv8 and 11
        case [1, _, 6]:
            return "end-to-end"  # YOLO26
    raise FileError(path, f"puts out the shape {shape}, which fits no YOLOv5, YOLOv8/11/26 or YOLOX detector")


def _names(graph: Graph) -> list[str] | None:
    """The class names that Ultralytics writes into its exports."""
    if not graph.has_rt_info(["framework", "names"]):
        return None
    names = ast.literal_eval(graph.get_rt_info(["framework", "names"]).astype(str))
    return [str(name) for name in (names.values() if isinstance(names, dict) else names)]


def _texture(graph: Graph, height: int) -> list[Node]:
    """The backbone's feature map at stride 8, which still tells paint from paint: what its next halving takes in."""
    halvings = (node for node in graph.get_ordered_ops() if "Convolution" in node.get_type_name())
    maps = (node.input_value(0) for node in halvings if node.get_strides()[0] == 2)
    return [one for one in maps if one.shape[2] == height // _STRIDES[0]][:1]


def _fold_focus(graph: Graph) -> None:
    """YOLOX deals each 2 x 2 pixels into channels and then convolves. One wider convolution does both, faster."""
    first = next((node for node in graph.get_ordered_ops() if node.get_type_name() == "Convolution"), None)
    source = graph.get_parameters()[0]
    if first is None or list(first.get_input_partial_shape(1).get_max_shape())[1:] != [12, 3, 3]:
        return
    dealt, kernel = (first.input_value(port).get_node() for port in (0, 1))
    sliced = all("Slice" in user.get_node().get_type_name() for user in source.output(0).get_target_inputs())
    if sliced and (dealt.get_type_name(), kernel.get_type_name()) == ("Concat", "Constant"):
        wide = kernel.data.reshape(-1, 2, 2, 3, 3, 3).transpose(0, 3, 4, 2, 5, 1).reshape(-1, 3, 6, 6)
        if wide.dtype == np.float32:
            first.output(0).replace(layers.convolve(source, wide, stride=2, pad=2).output(0))
            graph.validate_nodes_and_infer_types()


def _looks(features: Floats, xyxy: Floats) -> Floats:
    """The mean of a (channels, rows, columns) map over the middle of each box, less its mean over the picture."""
    points = centres(xyxy)[:, None] + _SAMPLES * sizes(xyxy)[:, None]
    columns, rows = (points // _STRIDES[0]).astype(int).clip(0, np.array(features.shape[:0:-1]) - 1).T
    return unit(features[:, rows, columns].mean(axis=1).T - features[:, ::2, ::2].mean(axis=(1, 2)))


def _yolo(path: Path) -> Graph:
    graph = read_graph(path)
    shape = graph.inputs[0].partial_shape
    if len(graph.inputs) != 1 or len(graph.outputs) != 1 or len(shape) != 4:
        raise FileError(path, "is no YOLO detector: those take one picture and give one table of boxes")
    height, width = (shape[axis].get_length() if shape[axis].is_static else _DEFAULT_SIDE_PX for axis in (2, 3))
    any_size = shape[2].is_dynamic and shape[3].is_dynamic
    graph.reshape([1, 3, height, width])
    output = [size.get_max_length() for size in graph.output(0).partial_shape]
    family, names = _family(path, output, len(cells(height, width))), _names(graph)
    classes = {"anchor-free": output[1] - 4, "end-to-end": 80}.get(family, output[2] - 5)
    if not kinds_of(names, classes):
        raise FileError(path, f"knows no road users, only: {', '.join(names or [])}")
    texture = _texture(graph, height)
    if family == "yolox" or any_size:
        # Exports that hold their grids as constants run only at their own size.
        with suppress(RuntimeError):
            graph.clone().reshape([1, 3, height + 32, width + 64])
            graph.reshape([1, 3, layers.ANY, layers.ANY])
            any_size = True
    _fold_focus(graph)
    graph.add_outputs(texture)
    graph = layers.taking_pixels(graph, "bgr") if family == "yolox" else layers.taking_pixels(graph, "rgb", 0, 255)
    # The output's name outlives compilation, so a cached model needs no second look at the file.
    graph.output(0).set_names({json.dumps([family, None if any_size else [width, height], names, classes])})
    return graph


class Yolo:
    def __init__(self, model: ModelFile, device: str) -> None:
        self.name = model.name
        self.models = [model]
        self._device = device

    # Nothing is loaded before it is needed, since a count from stored tracks needs only the model's hash.
    @cached_property
    def _net(self) -> Net:
        return Net(_yolo, self.models[0], device=self._device, crops=True)

    @cached_property
    def habits(self) -> Habits:
        self._family, self._size, names, classes = json.loads(self._net.output_name)
        self._columns, self._kinds = (list(column) for column in zip(*kinds_of(names, classes).items(), strict=True))
        object_px, at_once = None if self._size else 44, min(cores(), 4)
        return Habits(sure_score=0.2, interval_s=0.32, object_px=object_px, hurry=0.5, at_once=at_once)

    def _fitted(self, frame: Frame) -> tuple[float, Pixels]:
        """The picture at a size that the net takes, and by how much it was scaled."""
        if self.habits.object_px is None:
            scale = min(self._size[0] / frame.bounds.width, self._size[1] / frame.bounds.height)
            return scale, padded(scaled(frame.pixels, scale), *self._size, grey_level=_PADDING)
        return 1.0, padded_to_multiple(frame.pixels, _STRIDES[-1], _PADDING)

    def detect(self, frame: Frame) -> Detections:
        scale, pixels = self._fitted(frame)
        table, *texture = self._net(pixels)
        found = road_users(*self._decode(table[0], *pixels.shape[:2]), self._kinds)
        if texture:
            found = Described(found.xyxy, found.score, found.kind, _looks(texture[0][0], found.xyxy))
        return found.placed(scale)

    def scores(self, pixels: Pixels, xyxy: Floats) -> dict[str, float]:
        """For each class, the best score of the boxes that it finds in place of the given one."""
        scale, pixels = self._fitted(Frame(pixels))
        found, scores = self._decode(self._net(pixels)[0][0], *pixels.shape[:2])
        overlap, best = iou(found, scale * xyxy[None])[:, 0], dict[str, float]()
        for kind, column in zip(self._kinds, scores.T, strict=True):
            # A rider and their two-wheeler each fill only a part of the box.
            score = column[overlap > (0.25 if kind in SLIM else 0.5)].max(initial=0)
            best[kind] = max(best.get(kind, 0), float(score))
        return best

    def _decode(self, table: Floats, height: int, width: int) -> tuple[Floats, Floats]:
        if self._family == "end-to-end":
            return table[:, :4], table[:, 4:5] * (table[:, 5:] == self._columns)
        if self._family == "anchor-free":
            scores = table[4:][self._columns].T
            rows = np.flatnonzero(scores.sum(axis=1) > MIN_SCORE)
            return around(table[:2, rows].T, table[2:4, rows].T), scores[rows]
        # Raw YOLOX offsets stay near 0; an export that decodes them spreads its centres over the picture.
        raw = self._family == "yolox" and np.median(table[::16, 0]) < _STRIDES[0]
        rows = np.flatnonzero(table[:, 4] > MIN_SCORE)
        centre, size = table[rows, :2], table[rows, 2:4]
        if raw:
            cell = cells(height, width)[rows]
            centre, size = (centre + cell[:, :2]) * cell[:, 2:], np.exp(size) * cell[:, 2:]
        return around(centre, size), table[rows, 4:5] * table[rows, 5:][:, self._columns]
