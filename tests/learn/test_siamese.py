import numpy as np
import pytest

from tallycam.boxes import normalise
from tallycam.learn.siamese import SAME_DISTANCE, SiameseHead
from tallycam.learn.siamese_losses import arcface, contrastive, triplet


def lookalikes(count, seed=0):
    """Four views each of people who share much of their looks, so that an untrained head confuses them."""
    random = np.random.default_rng(seed)
    looks = normalise(random.normal(size=(count, 1, 128))) + 0.8 * normalise(np.ones(128))
    return normalise(looks + 0.5 * normalise(random.normal(size=(count, 4, 128)))).astype(np.float32)


@pytest.mark.parametrize("loss", [contrastive, triplet, arcface])
def test_the_gradient_is_that_of_the_loss(loss):
    random = np.random.default_rng(0)
    first, second = normalise(random.normal(size=(2, 8, 128)))
    weights = SiameseHead.untrained(128).weights.astype(float)
    gradient = SiameseHead(weights, loss).loss(first, second)[1]
    for step in 1e-6 * random.normal(size=(5, *weights.shape)):
        above, below = (SiameseHead(weights + sign * step, loss).loss(first, second)[0] for sign in (1, -1))
        assert (above - below) / 2 == pytest.approx((gradient * step).sum(), rel=1e-4, abs=0)


def test_a_trained_head_maps_128_to_64_in_a_small_file():
    head = SiameseHead.untrained(128).fine_tune(lookalikes(10))
    assert head(lookalikes(3)[:, 0]).shape == (3, 64) and len(head.to_bytes()) <= 65_000
    assert np.array_equal(SiameseHead.from_bytes(head.to_bytes()).weights, head.weights)


def test_training_puts_only_the_same_person_within_the_limit():
    people, untrained = lookalikes(15), SiameseHead.untrained(128)
    before, after = (head.distances(people[:, 0], people[:, -1]) for head in (untrained, untrained.fine_tune(people)))
    assert (before < SAME_DISTANCE).sum() > 30
    assert np.array_equal(after < SAME_DISTANCE, np.eye(15, dtype=bool))


@pytest.mark.parametrize("loss", [triplet, arcface])
def test_the_other_losses_widen_the_gap_between_a_person_and_the_nearest_other(loss):
    people, untrained, same = lookalikes(15), SiameseHead.untrained(128, loss), np.eye(15, dtype=bool)
    before, after = (head.distances(people[:, 0], people[:, -1]) for head in (untrained, untrained.fine_tune(people)))
    assert after[~same].min() - after[same].max() > before[~same].min() - before[same].max() + 0.05


def test_an_update_that_is_worse_on_held_out_views_is_dropped():
    people = lookalikes(10)
    head = SiameseHead.untrained(128).fine_tune(people)
    people[:, 1:-1] = np.roll(people[:, 1:-1], 1, axis=0)  # Everyone's training views are now someone else's.
    assert head.fine_tune(people) is head


@pytest.mark.parametrize("count", [0, 1])
def test_there_is_nothing_to_learn_from_fewer_than_two(count):
    head = SiameseHead.untrained(128)
    assert head.fine_tune(lookalikes(count)) is head
