from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tallycam.attendance.enrolment.duplicates import DuplicateCheck, EnrolmentCandidate
from tallycam.boxes import normalise
from tallycam.faces.calibration import CosineMatcher
from tests.support.people import PLAIN_CALIBRATION

AXES = np.eye(128, dtype=np.float32)
A, B, C = AXES[:3]
RECOGNISER = SimpleNamespace(fit=lambda people: CosineMatcher(PLAIN_CALIBRATION, people))


def like(face, cosine):
    return normalise(cosine * face + np.sqrt(1 - cosine**2) * AXES[-1])


def screen(enrolled, *arrivals, replace=False, twins=False):
    """Returns the admitted candidates and the reasons for refusing the others."""
    templates = [face[None] for face in enrolled.values()]
    gallery = SimpleNamespace(people=list(enrolled), templates=templates, twins=[None] * len(enrolled))
    batch = [EnrolmentCandidate(name, Path(f"{name}.jpg"), None, face[None]) for name, face in arrivals]
    to_replace = set(gallery.people) if replace else set()
    admitted, refused = DuplicateCheck(RECOGNISER, gallery, to_replace=to_replace, twins=twins).check(batch)
    return admitted, [error.reason for error in refused]


@pytest.mark.parametrize(("enrolled", "earlier"), [({"ada": A}, []), ({}, [("ada", A)])], ids=["site", "same batch"])
def test_a_face_that_is_someone_elses_is_refused_and_the_others_go_in(enrolled, earlier):
    admitted, (reason,) = screen(enrolled, *earlier, ("ben", like(A, 0.8)), ("cy", C))
    assert "already enrolled as ada" in reason and "--twins" in reason and admitted[-1].person == "cy"


@pytest.mark.parametrize(("cosine", "advised"), [(0.45, False), (0.55, True)])
def test_a_lookalike_is_admitted(cosine, advised):
    (ben,), _ = screen({"ada": A}, ("ben", like(A, cosine)))
    assert (bool(ben.advice), ben.twin) == (advised, None)


def test_twins_are_admitted_on_request_and_linked():
    (ben,), _ = screen({"ada": A}, ("ben", like(A, 0.8)), twins=True)
    assert ben.twin == "ada"


def test_further_photos_must_be_of_the_same_person_and_a_repeat_is_noticed():
    admitted, (reason,) = screen({"ada": A}, ("ada", like(A, 0.5)), ("ada", A), ("ada", B))
    assert [candidate.is_repeat for candidate in admitted] == [False, True] and "--replace" in reason


def test_replacing_drops_earlier_photos_once():
    admitted, refused = screen({"ada": A}, ("ada", B), ("ada", like(B, 0.7)), replace=True)
    assert [candidate.replaces for candidate in admitted] == [True, False] and not refused


def test_two_mixed_up_portraits_can_be_swapped():
    admitted, refused = screen({"ada": A, "ben": B}, ("ada", B), ("ben", A), replace=True)
    assert [candidate.replaces for candidate in admitted] == [True, True] and not refused


def test_a_face_whose_replacement_is_refused_is_still_taken():
    admitted, refused = screen({"ada": A, "ben": B, "cy": C}, ("ada", B), ("ben", C), replace=True)
    assert not admitted and ["as ben" in refused[0], "as cy" in refused[1]] == [True, True]
