"""Pooling sightings of one face, so that someone seen a hundred times is still judged once."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tallycam.boxes import Floats
from tallycam.faces.recogniser import Recogniser
from tallycam.faces.sightings import Sighting
from tallycam.faces.view import View

MIN_FACE_PX = 20
_CLEAR_SCORE = 0.75  # Below this, a face is mostly covered or turned away.
_SAME_FACE = 5.0  # On the recognisers' scale. Higher splits a face in two; lower may merge lookalikes.
_SAME_TRACK = 2.5  # A view in a track needs only not to contradict the track's best one.
_GOOD_VIEW = 0.6  # of the best view's quality. One this good that contradicts it is of someone else.
_MAX_POOLED = 8
_BATCH = 64


@dataclass(eq=False)
class Face:
    """One person's face, named or not, in all the media of a roll call."""

    views: list[View]  # best first
    templates: Floats  # a row for each view
    realness: float | None  # of its most convincing sighting
    spans: dict[int, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))  # by source

    @property
    def readable(self) -> bool:
        return self.views[0].height_px >= MIN_FACE_PX and self.views[0].score >= _CLEAR_SCORE

    def seen_beside(self, other: "Face") -> bool:
        """Two faces in view at once cannot be one person. A face's own spans never overlap."""
        return any(
            next_start <= end
            for source in self.spans.keys() & other.spans.keys()
            for (_, end), (next_start, _) in itertools.pairwise(sorted(self.spans[source] + other.spans[source]))
        )

    def absorb(self, other: "Face") -> None:
        views, templates = self.views + other.views, np.vstack([self.templates, other.templates])
        best = np.argsort([-view.quality for view in views], kind="stable")[:_MAX_POOLED]
        self.views, self.templates = [views[row] for row in best], templates[best]
        self.realness = max((face.realness for face in (self, other) if face.realness is not None), default=None)
        for source, spans in other.spans.items():
            self.spans[source] += spans


class Crowd:
    def __init__(self, recogniser: Recogniser) -> None:
        self.faces: list[Face] = []
        self._recogniser = recogniser

    def add(self, sightings: Iterable[Sighting], source: int) -> None:
        """Take in one source's sightings. Each is told which face it became."""
        sightings = iter(sightings)
        while batch := list(itertools.islice(sightings, _BATCH)):
            crops = np.array([view.crop for sighting in batch for view in sighting.views])
            ends = np.cumsum([len(sighting.views) for sighting in batch])
            templates = np.split(self._recogniser.templates(crops), ends[:-1])
            found = [self._faces(*pair, source) for pair in zip(batch, templates, strict=True)]
            places = self._pool([faces[0] for faces in found] + [other for faces in found for other in faces[1:]])
            for sighting, index in zip(batch, places, strict=False):
                sighting.face_index = index

    def _faces(self, sighting: Sighting, templates: Floats, source: int) -> list[Face]:
        """The face of the best view, then anyone else whom the track passed over."""
        views, agrees = sighting.views, np.ones(len(templates), bool)
        if len(views) > 1:
            agrees[1:] = self._recogniser.fit([templates[:1]]).scores(list(templates[1:, None]))[:, 0] >= _SAME_TRACK
        faces = [Face(list(itertools.compress(views, agrees)), templates[agrees], sighting.realness)]
        faces[0].spans[source] += sighting.spans
        for view, template, same in zip(views, templates, agrees, strict=True):
            if not same and view.quality >= _GOOD_VIEW * views[0].quality:
                faces.append(Face([view], template[None], sighting.realness))
                faces[-1].spans[source].append((view.time_s, view.time_s))
        return faces

    def _pool(self, new: list[Face]) -> list[int]:
        """Merge each new face into the likest one before it, or add it. Returns where each went."""
        known = len(self.faces)
        scores = self._recogniser.fit([face.templates for face in self.faces + new]).scores([f.templates for f in new])
        places = list(range(known))
        for face, row in zip(new, scores, strict=True):
            alike = np.flatnonzero(row[: len(places)] >= _SAME_FACE)
            ranked = (places[column] for column in alike[np.argsort(-row[alike])])
            place = next((place for place in ranked if not self.faces[place].seen_beside(face)), len(self.faces))
            if place == len(self.faces):
                self.faces.append(face)
            else:
                self.faces[place].absorb(face)
            places.append(place)
        return places[known:]
