"""Scoring roll calls against classes whose truth is known."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import tallycam
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.roll.identify import FaceIdentifier
from tallycam.media.photo import read_photo
from tallycam.nets.assets import fetch_model_files
from tallycam.settings import STRANGER_RATE
from tallycam.store.site import Site
from tallycam.store.templates import load_gallery
from tests.support.datasets import Class

FACES_IN_A_ROOM = 40
Answer = tuple[set[str], set[str]]  # present, review


@dataclass
class Scores:
    present: int = 0
    absent: int = 0
    missed: int = 0
    missed_without_review: int = 0
    wrongly_present: int = 0
    reviews: int = 0
    strangers: int = 0
    strangers_named: int = 0

    def add_own_room(self, room: Class, present: set[str], review: set[str]) -> None:
        self.present += len(room.present)
        self.absent += len(room.absent)
        self.missed += len(room.present - present)
        self.missed_without_review += len(room.present - present - review)
        self.wrongly_present += len(room.absent & present)
        self.reviews += len(review)

    def column(self, rooms: int) -> list[str]:
        def share(part: int, whole: int) -> str:
            return f"{part / whole:.2%} ({part} of {whole})"

        return [
            share(self.missed, self.present),
            share(self.missed_without_review, self.present),
            share(self.wrongly_present, self.absent),
            share(self.strangers_named, self.strangers),
            f"{self.reviews / rooms:.1f}",
        ]


class Peer:
    """As its documentation suggests: detect at 0.6, and give each face the nearest name above 0.363."""

    def __init__(self, rooms: list[Class]) -> None:
        self._detector = cv2.FaceDetectorYN.create(str(fetch_model_files("yunet")[0].path), "", (320, 320), 0.6)
        self._recogniser = cv2.FaceRecognizerSF.create(str(fetch_model_files("sface")[0].path), "")
        self._galleries = {
            room.folder: {path.stem: self._embed(path, main_only=True)[0] for path in room.portraits.iterdir()}
            for room in rooms
        }

    def _embed(self, path: Path, main_only: bool = False) -> np.ndarray:
        pixels = cv2.imread(str(path))
        self._detector.setInputSize(pixels.shape[1::-1])
        faces = self._detector.detect(pixels)[1]
        if main_only:
            off_centre = np.abs(faces[:, :2] + faces[:, 2:4] / 2 - np.array(pixels.shape[1::-1]) / 2).sum(axis=1)
            faces = faces[[off_centre.argmin()]]
        rows = np.vstack([self._recogniser.feature(self._recogniser.alignCrop(pixels, face)) for face in faces])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def look(self, photo: Path) -> Callable[[Class], Answer]:
        faces = self._embed(photo)

        def answer(room: Class) -> Answer:
            names, templates = zip(*self._galleries[room.folder].items(), strict=True)
            return {names[row.argmax()] for row in faces @ np.array(templates).T if row.max() > 0.363}, set()

        return answer


class Product:
    """All classes are enrolled in one site, each as a course."""

    def __init__(
        self, rooms: list[Class], folder: Path, recogniser: str | None = None, rate: float = STRANGER_RATE
    ) -> None:
        self._rate = rate
        enrolments = [
            tallycam.enroll(
                room.portraits, consent="Benchmark", course=room.folder.name, site=folder, recogniser=recogniser
            )
            for room in rooms
        ]
        self.refused = [error for enrolment in enrolments for error in enrolment.refused]
        site = Site(folder)
        self.methods = FaceModels.load(site, None, None, "CPU")
        with site.reading() as db:
            self.galleries = {room.folder: load_gallery(db, site.vault, row) for row, room in enumerate(rooms, start=1)}

    def look(self, photo: Path) -> Callable[[Class], Answer]:
        call = FaceIdentifier(self.methods)
        call.add_source(read_photo(photo))

        def answer(room: Class) -> Answer:
            result = call.identify(self.galleries[room.folder], stranger_rate=self._rate).roll
            return set(result.present), set(result.review)

        return answer


def score(pipeline: Peer | Product, rooms: list[Class]) -> Scores:
    """Each room against its own roster, and against every other roster, to which all its faces are strangers."""
    scores = Scores()
    for room in rooms:
        answer = pipeline.look(room.room)
        scores.add_own_room(room, *answer(room))
        for other in rooms:
            if other is not room:
                scores.strangers += FACES_IN_A_ROOM
                scores.strangers_named += len(answer(other)[0])
    return scores
