"""dlib's ResNet, whose weights arrive as a package: the choice where no model host answers."""

import numpy as np

from tallycam.boxes import Floats, Pixels
from tallycam.errors import MissingAssetError
from tallycam.faces.embedding import Embedder
from tallycam.nets.assets import model_files

_FACE_BOX = (34, 50, 126, 142)  # Where dlib's own detector would put its box on an aligned crop.


class DlibResnet(Embedder):
    """Runs on the processor whatever the device, since dlib is its own runtime."""

    name = "dlib-resnet"

    def __init__(self, device: str) -> None:
        self.models = network, predictor = model_files(self.name)
        try:
            import dlib
        except ImportError as error:
            raise MissingAssetError(f"{self.name} needs dlib: install Tallycam with its `offline` extra.") from error
        self._dlib = dlib
        self._network = dlib.face_recognition_model_v1(str(network.path))
        self._predictor = dlib.shape_predictor(str(predictor.path))

    def templates(self, crops: Pixels) -> Floats:
        box = self._dlib.rectangle(*_FACE_BOX)
        pictures = np.ascontiguousarray(crops[..., ::-1])
        rows = [self._network.compute_face_descriptor(rgb, self._predictor(rgb, box)) for rgb in pictures]
        return np.array(rows, np.float32).reshape(-1, 128)
