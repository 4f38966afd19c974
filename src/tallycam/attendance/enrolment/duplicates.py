"""Keeping a wrong face out of the gallery: one that is someone else's, or not this person's."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tallycam.boxes import Floats, normalise
from tallycam.errors import FileError
from tallycam.faces.portrait import Portrait
from tallycam.faces.recogniser import Recogniser, score_threshold
from tallycam.faces.recognisers.classic import ClassicRecogniser
from tallycam.messages import Hint, Message
from tallycam.store.templates import Gallery

_DUPLICATE_SCORE = 6.1  # Far above a roll call's threshold: among hundreds of people, two always look alike.
_LOOKALIKE_SCORE = 5.0  # The face is enrolled, with advice to check it.
_WRONG_REFUSAL_RATE = 1e-4  # This raises both scores on a site of tens of thousands.
_MIN_OWN_SCORE = 2.0  # One in forty strangers scores higher; almost no photo of the same person scores lower.


@dataclass
class EnrolmentCandidate:
    person: str
    path: Path
    portrait: Portrait
    templates: Floats
    replaces: bool = False
    is_repeat: bool = False  # This very photo is already enrolled.
    twin: str | None = None
    advice: list[str] = field(default_factory=list)


class DuplicateCheck:
    def __init__(self, recogniser: Recogniser, gallery: Gallery, *, to_replace: set[str], twins: bool) -> None:
        self._recogniser, self._allow_twins = recogniser, twins
        self._known = dict(zip(gallery.people, gallery.templates, strict=True))
        self._twins = {person: group for person, group in zip(gallery.people, gallery.twins, strict=True) if group}
        self._to_replace = to_replace

    def check(self, batch: list[EnrolmentCandidate]) -> tuple[list[EnrolmentCandidate], list[FileError]]:
        """Check each candidate against everyone enrolled, and against the candidates accepted before it."""
        names = np.array([*self._known, *(candidate.person for candidate in batch)])
        faces = [candidate.templates for candidate in batch]
        scores = self._recogniser.fit([*self._known.values(), *faces]).scores(faces)
        # Faces that are being replaced do not count, so that two mixed-up portraits can be swapped.
        # If a replacement is refused, the old face stays, and the batch is checked again with it.
        before, being_replaced = (
            (self._known, self._to_replace),
            self._to_replace & {candidate.person for candidate in batch},
        )
        while True:
            self._known, self._to_replace = dict(before[0]), set(before[1])
            accepted, errors = self._check_batch(
                [replace(candidate, advice=[*candidate.advice]) for candidate in batch], names, scores, being_replaced
            )
            if not being_replaced & self._to_replace:
                return accepted, errors
            being_replaced -= self._to_replace

    def _check_batch(
        self, batch: list[EnrolmentCandidate], names: Floats, scores: Floats, being_replaced: set[str]
    ) -> tuple[list[EnrolmentCandidate], list[FileError]]:
        enrolled = np.array([name not in being_replaced for name in self._known] + [False] * len(batch))
        accepted, refused = [], []
        for column, (candidate, row) in enumerate(zip(batch, scores, strict=True), start=len(self._known)):
            try:
                self._check_others(candidate, names, np.where(enrolled & (names != candidate.person), row, 0))
                self._add(candidate)
            except FileError as error:
                refused.append(error)
            else:
                enrolled[column] = True
                accepted.append(candidate)
        return accepted, refused

    def _check_others(self, candidate: EnrolmentCandidate, names: Floats, scores: Floats) -> None:
        other, chance_score = str(names[scores.argmax()]), score_threshold(_WRONG_REFUSAL_RATE, len(names))
        if scores.max() < max(_DUPLICATE_SCORE, chance_score):
            if scores.max() >= max(_LOOKALIKE_SCORE, chance_score):
                candidate.advice.append(f"the face is much like {other}: check that these are two people")
            return
        known_twins = self._twins.get(other, other) == self._twins.get(candidate.person)
        if not self._allow_twins and not known_twins:
            raise FileError(
                candidate.path,
                Message(
                    f"this face is already enrolled as {other}.",
                    Hint(
                        cli="For twins, add --twins",
                        web="For twins, tick “Twins”",
                        python="For twins, pass `twins=True`",
                    ),
                ),
            )
        candidate.twin = other

    def _is_someone_else(self, candidate: EnrolmentCandidate, earlier: Floats) -> bool:
        """A classic recogniser scores many true photos as low as strangers', so it never causes a refusal."""
        if isinstance(self._recogniser, ClassicRecogniser):
            return False
        return bool(self._recogniser.fit([earlier]).scores([candidate.templates]).item() < _MIN_OWN_SCORE)

    def _add(self, candidate: EnrolmentCandidate) -> None:
        earlier = self._known.get(candidate.person)
        if earlier is None or candidate.person in self._to_replace:
            candidate.replaces = earlier is not None
            self._to_replace.discard(candidate.person)
            self._known[candidate.person] = candidate.templates
        elif (normalise(earlier) @ normalise(candidate.templates[0])).max() > 0.999:
            candidate.is_repeat = True
        elif self._is_someone_else(candidate, earlier):
            reason = Message(
                f"this is not the face already enrolled as {candidate.person}.",
                Hint(
                    cli="To drop that one, add --replace",
                    web="To drop that one, tick “Replace earlier photos”",
                    python="To drop that one, pass `replace=True`",
                ),
            )
            raise FileError(candidate.path, reason)
        else:
            self._known[candidate.person] = np.vstack([earlier, candidate.templates])
