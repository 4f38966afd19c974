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
        """Two faces in view at once cannot be one person."""
        return any(
            start <= other_end and other_start <= end
            for source in self.spans.keys() & other.spans.keys()
            for (start, end), (other_start, other_end) in itertools.product(self.spans[source], other.spans[source])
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
            faces = [self._face(*pair, source) for pair in zip(batch, templates, strict=True)]
            for sighting, index in zip(batch, self._pool(faces), strict=True):
                sighting.face_index = index

    def _face(self, sighting: Sighting, templates: Floats, source: int) -> Face:
        rows = np.arange(len(templates))
        if len(rows) > 1:
            rows = rows[self._recogniser.fit([templates[:1]]).scores(list(templates[:, None]))[:, 0] >= _SAME_TRACK]
        face = Face([sighting.views[row] for row in rows], templates[rows], sighting.realness)
        face.spans[source].append((sighting.start_s, sighting.end_s))
        return face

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
