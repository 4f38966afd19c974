"""Merging the tracks of one face, so that someone who is seen a hundred times is still matched once."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tallycam.boxes import Floats
from tallycam.faces.recogniser import Recogniser
from tallycam.faces.tracks import FaceTrack
from tallycam.faces.view import FaceSample

MIN_FACE_PX = 20
_CLEAR_SCORE = 0.75  # Below this, a face is mostly covered or turned away.
_MERGE_SCORE = 5.0  # On the recognisers' scale. Higher splits a face in two; lower may merge lookalikes.
# This is lower, since a view in a track needs only to be consistent with the track's best view.
_SAME_TRACK_SCORE = 2.5
# Of the best view's quality. A view this good that does not match the best shows someone else.
_MIN_QUALITY_SHARE = 0.6
_MAX_VIEWS = 8
_BATCH = 64


@dataclass(eq=False)
class FaceCluster:
    """One person's face, named or not, in all the media of a roll call."""

    views: list[FaceSample]  # best first
    templates: Floats  # a row for each view
    liveness_score: float | None  # The highest among its tracks.
    spans: dict[int, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))  # by source

    @property
    def readable(self) -> bool:
        return self.views[0].height_px >= MIN_FACE_PX and self.views[0].score >= _CLEAR_SCORE

    def overlaps_in_time(self, other: "FaceCluster") -> bool:
        """Two faces in view at once cannot be one person. A face's own spans never overlap."""
        return any(
            next_start <= end
            for source in self.spans.keys() & other.spans.keys()
            for (_, end), (next_start, _) in itertools.pairwise(sorted(self.spans[source] + other.spans[source]))
        )

    def merge(self, other: "FaceCluster") -> None:
        views, templates = self.views + other.views, np.vstack([self.templates, other.templates])
        best = np.argsort([-view.quality for view in views], kind="stable")[:_MAX_VIEWS]
        self.views, self.templates = [views[row] for row in best], templates[best]
        self.liveness_score = max(
            (face.liveness_score for face in (self, other) if face.liveness_score is not None), default=None
        )
        for source, spans in other.spans.items():
            self.spans[source] += spans


class FaceClusters:
    def __init__(self, recogniser: Recogniser) -> None:
        self.faces: list[FaceCluster] = []
        self._recogniser = recogniser

    def add(self, tracks: Iterable[FaceTrack], source: int) -> None:
        """Add one source's tracks, and set each track's `face_index` to its cluster."""
        tracks = iter(tracks)
        while batch := list(itertools.islice(tracks, _BATCH)):
            crops = np.array([view.crop for track in batch for view in track.views])
            ends = np.cumsum([len(track.views) for track in batch])
            templates = np.split(self._recogniser.templates(crops), ends[:-1])
            clusters = [self._split_track(*pair, source) for pair in zip(batch, templates, strict=True)]
            indices = self._merge_clusters(
                [faces[0] for faces in clusters] + [other for faces in clusters for other in faces[1:]]
            )
            for track, index in zip(batch, indices, strict=False):
                track.face_index = index

    def _split_track(self, track: FaceTrack, templates: Floats, source: int) -> list[FaceCluster]:
        """Return a cluster for the track's best view, then one for each other person whom the track covered."""
        views, is_consistent = track.views, np.ones(len(templates), bool)
        if len(views) > 1:
            is_consistent[1:] = (
                self._recogniser.fit([templates[:1]]).scores(list(templates[1:, None]))[:, 0] >= _SAME_TRACK_SCORE
            )
        faces = [
            FaceCluster(list(itertools.compress(views, is_consistent)), templates[is_consistent], track.liveness_score)
        ]
        faces[0].spans[source] += track.spans
        for view, template, same in zip(views, templates, is_consistent, strict=True):
            if not same and view.quality >= _MIN_QUALITY_SHARE * views[0].quality:
                faces.append(FaceCluster([view], template[None], track.liveness_score))
                faces[-1].spans[source].append((view.time_s, view.time_s))
        return faces

    def _merge_clusters(self, new: list[FaceCluster]) -> list[int]:
        """Merge each new cluster into the most similar earlier one, or append it. Return the index of each."""
        known_count = len(self.faces)
        scores = self._recogniser.fit([face.templates for face in self.faces + new]).scores([f.templates for f in new])
        indices = list(range(known_count))
        for face, row in zip(new, scores, strict=True):
            similar = np.flatnonzero(row[: len(indices)] >= _MERGE_SCORE)
            ranked = (indices[column] for column in similar[np.argsort(-row[similar])])
            index = next((index for index in ranked if not self.faces[index].overlaps_in_time(face)), len(self.faces))
            if index == len(self.faces):
                self.faces.append(face)
            else:
                self.faces[index].merge(face)
            indices.append(index)
        return indices[known_count:]
