"""SFace, the first choice of embedding network."""

from pathlib import Path

from tallycam.boxes import Floats, Pixels
from tallycam.faces.align import without_margin
from tallycam.faces.embedding import Embedder
from tallycam.nets import layers
from tallycam.nets.assets import model_files
from tallycam.nets.runtime import Graph, Net, read_onnx


def _sface(path: Path) -> Graph:
    return layers.taking_pixels(read_onnx(path), "rgb")


class SFace(Embedder):
    name = "sface"

    def __init__(self, device: str) -> None:
        self.models = model_files(self.name)
        self._net = Net(_sface, self.models[0], device=device, crops=True)

    def templates(self, crops: Pixels) -> Floats:
        return self._net.each(without_margin(crops))
