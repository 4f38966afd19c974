"""OpenVINO, the one inference runtime. No other module imports it."""

import hashlib
import importlib
import io
import os
import sys
import threading
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tallycam import settings
from tallycam.boxes import Floats, Pixels
from tallycam.cores import usable_cores, visible_cores
from tallycam.errors import FileError, TallycamError
from tallycam.files import atomic_write
from tallycam.nets.assets import ModelFile

# Importing OpenVINO reports to its makers unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

# OpenVINO goes without its model converter if that cannot be imported, which halves the time of its own import.
sys.modules.setdefault(_CONVERTER := "openvino.tools.ovc", None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402
from openvino import passes  # noqa: E402

if sys.modules[_CONVERTER] is None:
    del sys.modules[_CONVERTER]
    # Tallycam converts no models, but a program that imports it may.
    ov.convert_model = lambda *args, **kwargs: importlib.import_module(_CONVERTER).convert_model(*args, **kwargs)

__all__ = [
    "CompiledNet",
    "Graph",
    "Node",
    "describe_devices",
    "fold_constants",
    "inference_cores",
    "limit_inference_cores",
    "ops",
    "ov",
    "read_graph",
]

Graph = Any  # ov.Model
Node = Any  # ov.Node or ov.Output
_CHECKSUM_BYTES = 4
_core_limit: int | None = None


def inference_cores() -> int:
    """Return how many cores the networks may use. In a container or on a cluster, the machine may have more."""
    return _core_limit or usable_cores()


def limit_inference_cores(number: int) -> None:
    """Limit the cores of the networks that are compiled from now on."""
    global _core_limit
    _core_limit = number


@cache
def _core() -> Any:
    return ov.Core()


def read_graph(path: Path, weights: Path | None = None, *, fold: bool = True) -> Graph:
    """Read a model file. Folding its constants turns quantised weights into floats, and may fix the input's size."""
    try:
        graph = _core().read_model(path, weights) if weights else _core().read_model(path)
    except RuntimeError as error:
        raise FileError(path, "is not a model that OpenVINO can read; it may be damaged or cut short") from error
    for parameter in graph.get_parameters():
        if not parameter.output(0).get_target_inputs():
            graph.remove_parameter(parameter)
    return fold_constants(graph) if fold else graph


def fold_constants(graph: Graph) -> Graph:
    # Left to the CPU plugin, block-quantised weights (SFace's) unpack into garbage on some runs.
    folding = passes.Manager()
    folding.register_pass(passes.ConstantFolding())
    folding.run_passes(graph)
    return graph


def describe_devices() -> dict[str, str]:
    """Each usable value of `--device`, with the hardware's name and the precision it computes in."""
    read = _core().get_property
    return {
        device: f"{read(device, 'FULL_DEVICE_NAME').strip()}, {read(device, 'INFERENCE_PRECISION_HINT').to_string()}"
        for device in _core().available_devices
    }


class CompiledNet:
    """A compiled network that takes batches of 8-bit BGR pictures, shaped (n, height, width, 3).

    `build(weights.path, *arguments)` makes the graph, and runs only when no compiled copy is cached. With `throughput`,
    each core works on its own pictures; otherwise all cores work on one picture. With `float32`, floats are computed in
    32 bits on every processor.
    """

    def __init__(
        self,
        build: Callable[..., Graph],
        weights: ModelFile,
        *arguments: object,
        device: str,
        throughput: bool = False,
        float32: bool = False,
    ) -> None:
        # The default precision is the fastest that the device has: bfloat16 or float16 where there is one.
        config: dict[str, object] = {"PERFORMANCE_HINT": "THROUGHPUT" if throughput else "LATENCY"}
        device = device.upper()
        if device == "CPU":
            config["ENABLE_CPU_PINNING"] = False  # Decoders share these cores.
            if float32:
                config["INFERENCE_PRECISION_HINT"] = "f32"
            if throughput:
                config["NUM_STREAMS"] = str(inference_cores())
            if inference_cores() < visible_cores():
                config["INFERENCE_NUM_THREADS"] = inference_cores()
        self._compiled = _compile(build, weights, arguments, device, config)
        self._idle_requests: deque[Any] = deque()
        self._queue: Any = None
        self._queue_lock = threading.Lock()

    @property
    def output_name(self) -> str:
        return str(self._compiled.output(0).any_name)

    def __call__(self, pixels: Pixels) -> list[Floats]:
        """The outputs for one picture, each with a batch axis of 1. Several threads may call this at once."""
        try:
            request = self._idle_requests.pop()
        except IndexError:
            request = self._compiled.create_infer_request()
        outputs = list(request.infer(np.ascontiguousarray(pixels)[None], share_inputs=True).to_tuple())
        self._idle_requests.append(request)
        return outputs

    def infer_many(self, crops: Sequence[Pixels] | Pixels, batch: int = 1) -> Floats:
        """The first output for each of some equally sized pictures, which go through `batch` at a time.

        Threads that call this at once take turns.
        """
        stacked = np.asarray(crops)
        if not len(stacked):
            return np.empty((0, self._compiled.output(0).partial_shape[1].get_length()), np.float32)
        results: dict[int, Floats] = {}
        with self._queue_lock:
            if self._queue is None:
                self._queue = ov.AsyncInferQueue(self._compiled)
            self._queue.set_callback(lambda request, at: results.update({at: request.get_output_tensor(0).data.copy()}))
            try:
                for start in range(0, len(stacked), batch):
                    self._queue.start_async(stacked[start : start + batch], start)
            finally:
                self._queue.wait_all()
        return np.concatenate([results[start] for start in sorted(results)])


def _compile(
    build: Callable[..., Graph],
    weights: ModelFile,
    arguments: tuple[object, ...],
    device: str,
    config: dict[str, object],
) -> Any:
    try:
        cached = _cache_path(build, weights, arguments, device, config)
        # A missing, damaged or unwritable cache costs only time.
        with suppress(OSError, RuntimeError):
            stored = np.fromfile(cached, np.uint8)
            if stored[-_CHECKSUM_BYTES:].tobytes() == _checksum(stored[:-_CHECKSUM_BYTES].data):
                return _core().import_model(ov.Tensor(stored[:-_CHECKSUM_BYTES], shared_memory=False), device, config)
        compiled = _core().compile_model(_build_graph(build, weights, arguments), device, config)
    except RuntimeError as error:
        devices = ", ".join(_core().available_devices)
        raise TallycamError(
            f"{weights.name} cannot run on the device {device}. This machine has: {devices}."
        ) from error
    with suppress(FileError, RuntimeError), atomic_write(cached) as draft:
        blob = io.BytesIO()
        compiled.export_model(blob)
        blob.seek(0, os.SEEK_END)
        blob.write(_checksum(blob.getbuffer()))
        draft.write_bytes(blob.getbuffer())
    return compiled


def _checksum(blob: memoryview) -> bytes:
    """OpenVINO would run a compiled model with corrupt weights, and give wrong answers."""
    return zlib.crc32(blob).to_bytes(_CHECKSUM_BYTES)


def _build_graph(build: Callable[..., Graph], weights: ModelFile, arguments: tuple[object, ...]) -> Graph:
    try:
        return build(weights.path, *arguments)
    except (RuntimeError, KeyError, ValueError, IndexError) as error:
        raise FileError(weights.path, "is not the model that its name says; replace or remove it") from error


def _cache_path(
    build: Callable[..., Graph], weights: ModelFile, arguments: object, device: str, config: object
) -> Path:
    """The name hashes all that the compiled model depends on, including the code that builds the graph."""
    hardware = describe_devices() if device != "CPU" else _core().get_property(device, "OPTIMIZATION_CAPABILITIES")
    dependencies = (
        build.__name__,
        weights.sha256,
        arguments,
        device,
        hardware,
        cv2.getCPUFeaturesLine(),
        config,
        ov.__version__,
    )
    digest = hashlib.sha256(repr(dependencies).encode())
    for module in (build.__module__, __name__, "tallycam.nets.layers"):
        digest.update(Path(str(sys.modules[module].__file__)).read_bytes())
    return settings.cache_folder() / "compiled" / f"{weights.path.stem}-{digest.hexdigest()[:20]}.blob"
