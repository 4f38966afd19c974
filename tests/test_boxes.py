import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tallycam.boxes import Detections, centres, containment, iou, sizes, to_xyxy

box = st.tuples(*[st.integers(-50, 200)] * 2, *[st.integers(1, 90)] * 2).map(
    lambda b: (*b[:2], b[0] + b[2], b[1] + b[3])
)
boxes = st.lists(box, min_size=1, max_size=12).map(lambda rows: np.array(rows, float))


@given(boxes, boxes)
def test_overlap_is_symmetric_and_no_more_than_the_share_inside(first, second):
    assert np.allclose(iou(first, second), iou(second, first).T)
    assert (iou(first, second) <= containment(first, second) + 1e-9).all()
    assert np.allclose(iou(first, first).diagonal(), 1)


@given(boxes)
def test_a_box_is_its_centre_and_size(xyxy):
    assert np.allclose(to_xyxy(centres(xyxy), sizes(xyxy)), xyxy)


@given(boxes)
def test_distinct_keeps_the_best_and_leaves_no_overlap(xyxy):
    kept = Detections(xyxy, np.linspace(0.9, 0.1, len(xyxy)), np.full(len(xyxy), "car")).nms(0.5)
    assert kept.score[0] == 0.9
    assert np.triu(iou(kept.xyxy, kept.xyxy), 1).max() <= 0.5 + 1e-6
