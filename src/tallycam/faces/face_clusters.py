"""Pooling sightings of one face, so that someone seen a hundred times is still judged once."""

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
_SAME_TRACK_SCORE = 2.5  # A view in a track needs only not to contradict the track's best one.
_MIN_QUALITY_SHARE = 0.6  # of the best view's quality. One this good that contradicts it is of someone else.
_MAX_VIEWS = 8
_BATCH = 64


@dataclass(eq=False)
class FaceCluster:
    """One person's face, named or not, in all the media of a roll call."""

    views: list[FaceSample]  # best first
    templates: Floats  # a row for each view
    liveness_score: float | None  # of its most convincing sighting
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
        """Take in one source's sightings. Each is told which face it became."""
        tracks = iter(tracks)
        while batch := list(itertools.islice(tracks, _BATCH)):
            crops = np.array([view.crop for sighting in batch for view in sighting.views])
            ends = np.cumsum([len(sighting.views) for sighting in batch])
            templates = np.split(self._recogniser.templates(crops), ends[:-1])
            found = [self._split_track(*pair, source) for pair in zip(batch, templates, strict=True)]
            places = self._merge_clusters(
                [faces[0] for faces in found] + [other for faces in found for other in faces[1:]]
            )
            for sighting, index in zip(batch, places, strict=False):
                sighting.face_index = index

    def _split_track(self, sighting: FaceTrack, templates: Floats, source: int) -> list[FaceCluster]:
        """The face of the best view, then anyone else whom the track passed over."""
        views, agrees = sighting.views, np.ones(len(templates), bool)
        if len(views) > 1:
            agrees[1:] = (
                self._recogniser.fit([templates[:1]]).scores(list(templates[1:, None]))[:, 0] >= _SAME_TRACK_SCORE
            )
        faces = [FaceCluster(list(itertools.compress(views, agrees)), templates[agrees], sighting.liveness_score)]
        faces[0].spans[source] += sighting.spans
        for view, template, same in zip(views, templates, agrees, strict=True):
            if not same and view.quality >= _MIN_QUALITY_SHARE * views[0].quality:
                faces.append(FaceCluster([view], template[None], sighting.liveness_score))
                faces[-1].spans[source].append((view.time_s, view.time_s))
        return faces

    def _merge_clusters(self, new: list[FaceCluster]) -> list[int]:
        """Merge each new face into the likest one before it, or add it. Returns where each went."""
        known = len(self.faces)
        scores = self._recogniser.fit([face.templates for face in self.faces + new]).scores([f.templates for f in new])
        places = list(range(known))
        for face, row in zip(new, scores, strict=True):
            alike = np.flatnonzero(row[: len(places)] >= _MERGE_SCORE)
            ranked = (places[column] for column in alike[np.argsort(-row[alike])])
            place = next((place for place in ranked if not self.faces[place].overlaps_in_time(face)), len(self.faces))
            if place == len(self.faces):
                self.faces.append(face)
            else:
                self.faces[place].merge(face)
            places.append(place)
        return places[known:]
