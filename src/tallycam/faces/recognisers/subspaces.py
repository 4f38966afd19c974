"""LBPH, Eigenfaces and Fisherfaces: a face is a point in a space that is learned from the site's people."""

from collections.abc import Sequence

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels, normalise
from tallycam.faces.calibration import sample_indices
from tallycam.faces.recognisers.classic import ClassicRecogniser, SimilarityFunction, TrainedArrays
from tallycam.learn.projections import fit_lda, fit_pca

_COMPONENTS, _POWER_ITERATIONS = 80, 2
_MIN_DIMENSIONS = 40  # In fewer dimensions, some stranger is close to nearly every direction.
_MAX_SAMPLES = 900
_SHRINKAGE = 0.3  # Of the within-person scatter, for which a site has few samples.


class _Subspace(ClassicRecogniser):
    """Similarity is the angle between two faces, measured from the site's mean face."""

    def features(self, templates: Floats) -> Floats:
        return templates

    def fit_similarity(self, people: Sequence[Floats], trained: TrainedArrays) -> SimilarityFunction:
        def directions(faces: Sequence[Floats]) -> Floats:
            counts = np.array([len(face) for face in faces])
            points = self.features(np.concatenate(faces)) - trained.get("mean", np.float32(0))
            points = points @ trained["axes"] if "axes" in trained else points
            return normalise(np.add.reduceat(normalise(points), counts.cumsum() - counts))

        gallery = directions(people)
        # Fisher's transform makes the strangers' cosines nearly normal.
        return lambda faces: np.arctanh((directions(faces) @ gallery.T).clip(-0.999, 0.999))

    def _samples(self, people: Sequence[Floats]) -> tuple[Floats, list[int]]:
        """Return each photo with augmented copies, so that one photo of a person is enough."""
        max_photos = max(1, _MAX_SAMPLES // (7 * len(people)))
        photos = [
            self.pictures(person_photos[sample_indices(len(person_photos), max_photos)]) for person_photos in people
        ]
        pairs = [
            (copy, person)
            for person, person_photos in enumerate(photos)
            for photo in person_photos
            for copy in _augment(photo)
        ]
        rows = np.array([copy.ravel() for copy, _ in pairs], np.float32)
        return rows - rows.mean(axis=1, keepdims=True), [person for _, person in pairs]


def _augment(picture: Pixels) -> list[Pixels]:
    side = len(picture)
    ramp = np.linspace(0.45, 1, side)
    moves = (
        cv2.getRotationMatrix2D((side / 2, side * y), angle, zoom) for y, angle, zoom in ((0, 3, 1.04), (1, 4, 0.96))
    )
    moved = [cv2.warpAffine(picture, move, (side, side), borderMode=cv2.BORDER_REPLICATE) for move in moves]
    lit = [cv2.equalizeHist((picture * light).astype(np.uint8)) for light in (ramp, ramp[::-1])]
    return [picture, picture[:, ::-1], cv2.GaussianBlur(picture, (0, 0), 1.5), *moved, *lit]


def _whiten(axes: Floats, variances: Floats) -> Floats:
    """Weight the axes by their variance. Otherwise the first few would decide alone, and confuse many strangers."""
    weighted: Floats = axes / np.sqrt(variances + variances.mean())
    return weighted


class Lbph(_Subspace):
    """OpenCV's histograms of local binary patterns, in a grid of cells."""

    name = "lbph"
    _CELLS = 6

    def features(self, templates: Floats) -> Floats:
        descriptor = cv2.face.LBPHFaceRecognizer.create(2, 8, self._CELLS, self._CELLS)
        descriptor.train(list(self.pictures(templates)), np.zeros(len(templates), np.int32))
        # Between square roots, plain distance is close to chi-squared, and a whole roster is one matrix product.
        cells = np.sqrt(np.array(descriptor.getHistograms())).reshape(len(templates), self._CELLS**2, -1)
        # What all of a face's cells share is the camera's blur and noise.
        return np.asarray(cells - cells.mean(axis=1, keepdims=True)).reshape(len(templates), -1)

    def train(self, people: Sequence[Floats]) -> TrainedArrays:
        return {"mean": np.mean([self.features(person_photos[:2]).mean(axis=0) for person_photos in people], axis=0)}


class Eigenfaces(_Subspace):
    name = "eigenfaces"
    side_px = 48

    def train(self, people: Sequence[Floats]) -> TrainedArrays:
        mean, axes, variances = fit_pca(self._samples(people)[0], _COMPONENTS, _POWER_ITERATIONS)
        return {"mean": mean, "axes": _whiten(axes, variances)}


class Fisherfaces(_Subspace):
    name = "fisherfaces"
    side_px = 48

    def train(self, people: Sequence[Floats]) -> TrainedArrays:
        samples, labels = self._samples(people)
        mean, axes, _ = fit_pca(samples, _COMPONENTS, _POWER_ITERATIONS)
        points = (samples - mean) @ axes
        lda_axes = fit_lda(points.astype(float), labels, _SHRINKAGE)
        discriminants = lda_axes[:, : max(len(people) - 1, _MIN_DIMENSIONS)].astype(np.float32)
        return {"mean": mean, "axes": _whiten(axes @ discriminants, (points @ discriminants).var(axis=0))}
