"""dlib's ResNet. Its weights come in a Python package, so it works where no model host can be reached."""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats, Pixels
from tallycam.errors import MissingAssetError
from tallycam.faces.calibration import Calibration, CosineMatcher
from tallycam.faces.recogniser import Matcher, score_threshold
from tallycam.faces.recognisers.embedding import Embedder
from tallycam.nets.assets import fetch_model_files

_FACE_BOX = (34, 50, 126, 142)  # Where dlib's own detector would put its box on an aligned crop.
SAME_DISTANCE = 0.6  # The Euclidean distance within which the network was trained to keep one person.


class _LimitedMatcher(CosineMatcher):
    def __init__(self, calibration: Calibration, people: Sequence[Floats]) -> None:
        super().__init__(calibration, people)
        self._centres = _centres(people)

    def scores(self, faces: Sequence[Floats]) -> Floats:
        scores = super().scores(faces)
        # Beyond the network's own limit, a match can at most go to review.
        probes, gallery = _centres(faces), self._centres
        squared_distances = (probes**2).sum(axis=1)[:, None] - 2 * probes @ gallery.T + (gallery**2).sum(axis=1)
        is_far = squared_distances >= SAME_DISTANCE**2
        scores[is_far] = scores[is_far].clip(max=score_threshold(0.01))
        return scores


def _centres(faces: Sequence[Floats]) -> Floats:
    return np.array([templates.mean(axis=0) for templates in faces])


class DlibResnet(Embedder):
    """Runs on the processor whatever the device, since dlib is its own runtime."""

    name = "dlib-resnet"

    def __init__(self, device: str) -> None:
        self.models = network, predictor = fetch_model_files(self.name)
        try:
            import dlib
        except ImportError as error:
            raise MissingAssetError(f"{self.name} needs dlib. Install Tallycam with its “offline” extra.") from error
        self._dlib = dlib
        self._network = dlib.face_recognition_model_v1(str(network.path))
        self._predictor = dlib.shape_predictor(str(predictor.path))

    def fit(self, people: Sequence[Floats]) -> Matcher:
        return _LimitedMatcher(self.calibration, people)

    def templates(self, crops: Pixels) -> Floats:
        box = self._dlib.rectangle(*_FACE_BOX)
        pictures = np.ascontiguousarray(crops[..., ::-1])
        rows = [self._network.compute_face_descriptor(rgb, self._predictor(rgb, box)) for rgb in pictures]
        return np.array(rows, np.float32).reshape(-1, 128)
