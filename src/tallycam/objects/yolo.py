"""YOLOX, YOLOv5 and YOLOv8/11/26 from ONNX files. The shape of a model's output identifies its family."""

import ast
import json
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from tallycam.boxes import Detections, EmbeddedDetections, Floats, Pixels, centres, iou, normalise, sizes, to_xyxy
from tallycam.errors import FileError
from tallycam.media.frame import Frame, pad_to_multiple, pad_to_size, rescale
from tallycam.nets import layers
from tallycam.nets.assets import ModelFile
from tallycam.nets.runtime import CompiledNet, Graph, Node, inference_cores, read_graph
from tallycam.objects.road_users import MIN_SCORE, map_model_classes, select_road_users
from tallycam.tracking.detector import DetectorConfig
from tallycam.tracking.track import VRU_CLASSES

YoloFamily = Literal["yolox", "anchors", "anchor-free", "end-to-end"]

_STRIDES = (8, 16, 32)
_PADDING = 114
# The points at which a box's appearance is sampled, in box sizes.
_SAMPLES = np.stack(np.meshgrid(*[(-0.25, 0, 0.25)] * 2), axis=-1).reshape(-1, 2)
_DEFAULT_SIDE_PX = 640


@cache
def grid_cells(height: int, width: int) -> Floats:
    """Column, row and stride of every cell of the three grids, in the order of the output's rows."""
    grids = [np.meshgrid(np.arange(width // stride), np.arange(height // stride), stride) for stride in _STRIDES]
    return np.concatenate([np.stack(grid, axis=-1).reshape(-1, 3) for grid in grids]).astype(np.float32)


def _identify_family(path: Path, shape: list[int], grid: int) -> YoloFamily:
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


def _read_class_names(graph: Graph) -> list[str] | None:
    """The class names that Ultralytics writes into its exports."""
    if not graph.has_rt_info(["framework", "names"]):
        return None
    names = ast.literal_eval(graph.get_rt_info(["framework", "names"]).astype(str))
    return [str(name) for name in (names.values() if isinstance(names, dict) else names)]


def _find_appearance_layer(graph: Graph, height: int) -> list[Node]:
    """Find the backbone's last feature map at stride 8, which still separates colours and textures."""
    convolutions = (node for node in graph.get_ordered_ops() if "Convolution" in node.get_type_name())
    maps = (node.input_value(0) for node in convolutions if node.get_strides()[0] == 2)
    return [feature_map for feature_map in maps if feature_map.shape[2] == height // _STRIDES[0]][:1]


def _fold_focus(graph: Graph) -> None:
    """YOLOX moves each 2 x 2 pixels into channels and then convolves. One wider convolution does both, faster."""
    first = next((node for node in graph.get_ordered_ops() if node.get_type_name() == "Convolution"), None)
    source = graph.get_parameters()[0]
    if first is None or list(first.get_input_partial_shape(1).get_max_shape())[1:] != [12, 3, 3]:
        return
    rearranged, kernel = (first.input_value(port).get_node() for port in (0, 1))
    sliced = all("Slice" in user.get_node().get_type_name() for user in source.output(0).get_target_inputs())
    if sliced and (rearranged.get_type_name(), kernel.get_type_name()) == ("Concat", "Constant"):
        wide = kernel.data.reshape(-1, 2, 2, 3, 3, 3).transpose(0, 3, 4, 2, 5, 1).reshape(-1, 3, 6, 6)
        if wide.dtype == np.float32:
            first.output(0).replace(layers.convolve(source, wide, stride=2, pad=2).output(0))
            graph.validate_nodes_and_infer_types()


def _pool_embeddings(features: Floats, xyxy: Floats) -> Floats:
    """The mean of a (channels, rows, columns) map over the middle of each box, less its mean over the picture."""
    points = centres(xyxy)[:, None] + _SAMPLES * sizes(xyxy)[:, None]
    columns, rows = (points // _STRIDES[0]).astype(int).clip(0, np.array(features.shape[:0:-1]) - 1).T
    return normalise(features[:, rows, columns].mean(axis=1).T - features[:, ::2, ::2].mean(axis=(1, 2)))


def _build_yolo(path: Path) -> Graph:
    graph = read_graph(path)
    shape = graph.inputs[0].partial_shape
    if len(graph.inputs) != 1 or len(graph.outputs) != 1 or len(shape) != 4:
        raise FileError(path, "is no YOLO detector: those take one picture and give one table of boxes")
    height, width = (shape[axis].get_length() if shape[axis].is_static else _DEFAULT_SIDE_PX for axis in (2, 3))
    any_size = shape[2].is_dynamic and shape[3].is_dynamic
    graph.reshape([1, 3, height, width])
    output = [size.get_max_length() for size in graph.output(0).partial_shape]
    family, names = _identify_family(path, output, len(grid_cells(height, width))), _read_class_names(graph)
    classes = {"anchor-free": output[1] - 4, "end-to-end": 80}.get(family, output[2] - 5)
    if not map_model_classes(names, classes):
        raise FileError(path, f"knows no road users, only: {', '.join(names or [])}")
    appearance = _find_appearance_layer(graph, height)
    if family == "yolox" or any_size:
        # Exports that hold their grids as constants run only at their own size.
        with suppress(RuntimeError):
            graph.clone().reshape([1, 3, height + 32, width + 64])
            graph.reshape([1, 3, layers.DYNAMIC, layers.DYNAMIC])
            any_size = True
    _fold_focus(graph)
    graph.add_outputs(appearance)
    graph = (
        layers.add_preprocessing(graph, "bgr") if family == "yolox" else layers.add_preprocessing(graph, "rgb", 0, 255)
    )
    # The output's name survives compilation, so a cached model does not need the file to be read again.
    graph.output(0).set_names({json.dumps([family, None if any_size else [width, height], names, classes])})
    return graph


class Yolo:
    def __init__(self, model: ModelFile, device: str) -> None:
        self.name = model.name
        self.models = [model]
        self._device = device

    # Nothing is loaded before it is needed, since a count from stored tracks needs only the model's hash.
    @cached_property
    def _net(self) -> CompiledNet:
        return CompiledNet(_build_yolo, self.models[0], device=self._device, throughput=True)

    @cached_property
    def config(self) -> DetectorConfig:
        self._family, self._size, names, classes = json.loads(self._net.output_name)
        classes_by_column = map_model_classes(names, classes)
        self._columns, self._class_names = list(classes_by_column), list(classes_by_column.values())
        object_px, threads = None if self._size else 44, min(inference_cores(), 4)
        return DetectorConfig(
            start_score=0.2, interval_s=0.32, object_px=object_px, hard_interval_factor=0.5, threads=threads
        )

    def _fit_input(self, frame: Frame) -> tuple[float, Pixels]:
        """Return the factor by which the picture was scaled, and the picture at a size that the network takes."""
        if self.config.object_px is None:
            scale = min(self._size[0] / frame.bounds.width, self._size[1] / frame.bounds.height)
            return scale, pad_to_size(rescale(frame.pixels, scale), *self._size, grey_level=_PADDING)
        return 1.0, pad_to_multiple(frame.pixels, _STRIDES[-1], _PADDING)

    def detect(self, frame: Frame) -> Detections:
        scale, pixels = self._fit_input(frame)
        table, *appearance = self._net(pixels)
        detections = select_road_users(*self._decode(table[0], *pixels.shape[:2]), self._class_names)
        if appearance:
            embedding = _pool_embeddings(appearance[0][0], detections.xyxy)
            detections = EmbeddedDetections(detections.xyxy, detections.score, detections.class_name, embedding)
        return detections.to_source(scale)

    def classify(self, pixels: Pixels, xyxy: Floats) -> dict[str, float]:
        """Return for each class the best score among the detected boxes that overlap the given one."""
        scale, pixels = self._fit_input(Frame(pixels))
        boxes, scores = self._decode(self._net(pixels)[0][0], *pixels.shape[:2])
        overlap, best = iou(boxes, scale * xyxy[None])[:, 0], dict[str, float]()
        for class_name, column in zip(self._class_names, scores.T, strict=True):
            # A rider and their two-wheeler each fill only a part of the box.
            score = column[overlap > (0.25 if class_name in VRU_CLASSES else 0.5)].max(initial=0)
            best[class_name] = max(best.get(class_name, 0), float(score))
        return best

    def _decode(self, table: Floats, height: int, width: int) -> tuple[Floats, Floats]:
        if self._family == "end-to-end":
            return table[:, :4], table[:, 4:5] * (table[:, 5:] == self._columns)
        if self._family == "anchor-free":
            scores = table[4:][self._columns].T
            rows = np.flatnonzero(scores.sum(axis=1) > MIN_SCORE)
            return to_xyxy(table[:2, rows].T, table[2:4, rows].T), scores[rows]
        # Raw YOLOX offsets stay near 0; an export that decodes them spreads its centres over the picture.
        raw = self._family == "yolox" and np.median(table[::16, 0]) < _STRIDES[0]
        rows = np.flatnonzero(table[:, 4] > MIN_SCORE)
        centre, size = table[rows, :2], table[rows, 2:4]
        if raw:
            cell = grid_cells(height, width)[rows]
            centre, size = (centre + cell[:, :2]) * cell[:, 2:], np.exp(size) * cell[:, 2:]
        return to_xyxy(centre, size), table[rows, 4:5] * table[rows, 5:][:, self._columns]
