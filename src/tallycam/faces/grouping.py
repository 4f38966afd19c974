"""Grouping faces by person, with nobody enrolled."""

from collections.abc import Sequence

import numpy as np

from tallycam.boxes import Floats, Ints
from tallycam.faces.recogniser import Recogniser, score_threshold

_FALSE_MERGE_RATE = 0.05  # The chance that, among all the other faces, a stranger's is taken for the same person.
_MIN_FACES = 200  # A smaller folder gets no looser threshold.
_TOP_SCORE = 100.0
_SAME_PHOTO_DISTANCE = 1e12
_BATCH = 512


def group_faces(faces: Sequence[Floats], photos: Ints, recogniser: Recogniser) -> Ints:
    """A group number for each face, by average linkage. Two faces in one photo are never one person."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(faces) < 2:
        return np.zeros(len(faces), int)
    tree = linkage(_distances(faces, photos, recogniser), "average")
    min_score = score_threshold(_FALSE_MERGE_RATE, max(len(faces), _MIN_FACES))
    return np.asarray(fcluster(tree, _TOP_SCORE - min_score, "distance"))


def _distances(faces: Sequence[Floats], photos: Ints, recogniser: Recogniser) -> Floats:
    """Return the condensed distance matrix. Each pair has the mean of its two directions."""
    from scipy.spatial.distance import squareform

    matcher, distances = recogniser.fit(faces), np.empty((len(faces), len(faces)), np.float32)
    for start in range(0, len(faces), _BATCH):
        distances[start : start + _BATCH] = _TOP_SCORE - matcher.scores(faces[start : start + _BATCH])
    distances[photos[:, None] == photos] = _SAME_PHOTO_DISTANCE
    symmetric: Floats = (squareform(distances, checks=False) + squareform(distances.T, checks=False)).clip(0) / 2
    return symmetric
