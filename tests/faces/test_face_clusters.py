from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tallycam.faces.calibration import CosineMatcher
from tallycam.faces.face_clusters import FaceClusters
from tallycam.faces.tracks import FaceTrack
from tests.support.people import PLAIN_CALIBRATION

LOOKS = np.eye(128, dtype=np.float32)
# Here a view's "crop" is its embedding already.
RECOGNISER = SimpleNamespace(templates=np.asarray, fit=lambda people: CosineMatcher(PLAIN_CALIBRATION, people))


def sighting(spans, *views):
    """Each view is a person and a quality."""
    made = [SimpleNamespace(crop=LOOKS[person], quality=quality, time_s=spans[0][0]) for person, quality in views]
    return FaceTrack(spans, np.empty(0), views=made)


def persons(*tracks):
    clusters = FaceClusters(RECOGNISER)
    clusters.add(tracks, source=0)
    return [sorted(set(face.templates.argmax(axis=1).tolist())) for face in clusters.faces]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=150))
def test_people_who_come_and_go_are_each_one_face(visits):
    tracks = [sighting([(at, at + 0.5)], (person, 1)) for at, person in enumerate(visits)]
    assert persons(*tracks) == [[person] for person in dict.fromkeys(visits)]
    assert len({(track.face_index, person) for track, person in zip(tracks, visits, strict=True)}) == len(set(visits))


def test_equal_faces_are_two_people_only_if_found_in_the_same_frame():
    assert persons(sighting([(0, 4)], (0, 1)), sighting([(2, 2)], (0, 1))) == [[0], [0]]
    assert persons(sighting([(0, 1), (3, 4)], (0, 1)), sighting([(2, 2)], (0, 1))) == [[0]]


def test_a_track_that_passes_to_someone_else_loses_neither_but_a_poor_view_makes_nobody():
    assert persons(sighting([(0, 4)], (0, 1), (1, 0.9), (2, 0.2))) == [[0], [1]]
