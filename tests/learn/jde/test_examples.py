from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tallycam.boxes import centres, sizes, to_xyxy
from tallycam.learn.jde.examples import ANCHORS_PER_LEVEL, IGNORED, NO_IDENTITY, TrainingExample, fit_anchors
from tallycam.learn.jde.mosaic import SIDE_PX, MosaicSampler
from tallycam.learn.jde.targets import assign_targets
from tallycam.objects.yolo import grid_cells
from tests.support.training_examples import scattered

seeds = st.integers(0, 10**6)


@given(seeds)
def test_each_target_decodes_to_its_own_box_as_the_detector_decodes(seed):
    batch = [scattered(seed), scattered(seed + 1)]
    targets, grid = assign_targets(batch, fit_anchors(batch)), grid_cells(96, 160)
    picture, row = np.divmod(targets.rows, ANCHORS_PER_LEVEL * len(grid))
    cell = grid[row // ANCHORS_PER_LEVEL]
    decoded = to_xyxy(targets.boxes[:, :2] + (cell[:, :2] + 0.5) * cell[:, 2:], targets.boxes[:, 2:])
    assert len(set(targets.rows)) == len(targets.rows) >= 4
    assert (np.abs(targets.boxes[:, :2]) <= cell[:, 2:]).all()
    for number, box, kind in zip(picture, decoded, targets.class_id, strict=True):
        assert kind in batch[number].class_id[np.abs(batch[number].xyxy - box).max(axis=1) < 1e-3]


def test_an_unsure_box_is_neither_taught_nor_background():
    example = scattered(0, boxes=1)
    targets = assign_targets(
        [TrainingExample(example.pixels, example.xyxy, np.array([IGNORED]), example.identity)], fit_anchors([example])
    )
    assert len(targets.ignored) and not len(targets.rows) and not len(targets.identity)


@given(seeds)
def test_anchors_span_the_scenes_sizes(seed):
    example = scattered(seed, boxes=30)
    anchors = fit_anchors([example]).reshape(-1, 2)
    assert (np.diff(anchors.prod(axis=1)) >= -1e-6).all()
    assert np.abs(np.log(sizes(example.xyxy)[:, None] / anchors)).max(axis=2).min(axis=1).max() < np.log(2.5)


@given(seeds)
def test_a_mosaics_boxes_stay_on_their_objects(seed):
    with mock.patch("tallycam.learn.jde.mosaic._jitter_light", lambda piece, random: piece):
        mosaic = MosaicSampler([scattered(seed + n, (400, 300), 6) for n in range(3)]).sample(
            np.random.default_rng(seed)
        )
    assert mosaic.xyxy.min(initial=0) >= 0 and mosaic.xyxy.max(initial=0) <= SIDE_PX
    assert set(mosaic.identity) <= {NO_IDENTITY, *range(6)}
    columns, rows = centres(mosaic.xyxy).astype(int).T
    assert (mosaic.pixels[rows, columns, 0] < 200).sum() <= 1 + len(rows) // 5  # A pasted box's rim may hide a few.
