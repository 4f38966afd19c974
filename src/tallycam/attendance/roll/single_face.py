"""Identifying one face at a kiosk or a door, where nobody can be asked to review it."""

import math
from typing import NamedTuple

import numpy as np

from tallycam.boxes import Floats
from tallycam.faces.recogniser import Recogniser
from tallycam.store.templates import Gallery


class SingleMatch(NamedTuple):
    code: str  # the person's id
    score: float


def score_face(templates: Floats, gallery: Gallery, recogniser: Recogniser) -> Floats:
    """One face's score against each person in the gallery."""
    scores: Floats = recogniser.fit(gallery.templates).scores([templates])[0]
    return scores


def identify_face(
    templates: Floats, gallery: Gallery, recogniser: Recogniser, min_score: float, min_lead: float = math.inf
) -> SingleMatch | None:
    """The person who reaches `min_score`, unless they are a twin.

    If several reach it, the best is accepted only if they lead the others by more than `min_lead`.
    """
    if not gallery.people:
        return None
    scores = score_face(templates, gallery, recogniser)
    best = int(scores.argmax())
    if np.count_nonzero(scores >= max(min_score, scores[best] - min_lead)) != 1 or gallery.twins[best]:
        return None
    return SingleMatch(gallery.people[best], round(float(scores[best]), 2))
