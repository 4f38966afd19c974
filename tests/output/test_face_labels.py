import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tallycam.output.face_labels import draw_names, place_tags
from tallycam.output.pictures import MIN_TEXT_PX, BoxLabel, render_tag


def overlap(first, second):
    return (first[:2] < second[2:]).all() and (second[:2] < first[2:]).all()


@given(st.lists(st.tuples(st.integers(0, 360), st.integers(0, 260), st.integers(10, 150)), min_size=1, max_size=8))
def test_a_name_covers_no_face_and_no_other_name(faces):
    boxes = np.array([(left, top, left + 40, top + 40) for left, top, _ in faces], float)
    places = place_tags(boxes, [(width, 16) for *_, width in faces], boxes, np.array([400, 300]))
    placed = [place for place in places if place is not None]
    assert all((place[:2] >= 0).all() and (place[2:] <= (400, 300)).all() for place in placed)
    assert not any(overlap(*pair) for pair in (*itertools.combinations(placed, 2), *itertools.product(placed, boxes)))


def test_every_name_is_whole_even_on_a_wall_of_faces():
    boxes = [np.array([left, top, left + 20, top + 20.0]) for left in range(0, 80, 20) for top in range(0, 60, 20)]
    labels = [BoxLabel(box, f"Student number {index}", (10 * index + 9, 200, 90)) for index, box in enumerate(boxes)]
    picture = draw_names(np.zeros((60, 80, 3), np.uint8), labels)
    for label in labels:
        tag = render_tag(label.text, label.colour, MIN_TEXT_PX)
        corners = np.argwhere((picture == label.colour).all(axis=2))
        assert any(np.array_equal(picture[y : y + len(tag), x : x + tag.shape[1]], tag) for y, x in corners)
