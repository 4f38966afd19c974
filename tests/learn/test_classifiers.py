from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam.errors import TallycamError
from tallycam.learn.bp_network import BpNetwork
from tallycam.learn.classifiers import BinaryClassifier, Recipe


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(1, 5))
def test_back_propagation_gives_the_gradient_of_the_loss(seed, width, hidden):
    random = np.random.default_rng(seed)
    network = BpNetwork(*(random.normal(size=shape) for shape in ((width, hidden), hidden, hidden, 1)))
    inputs, targets = random.normal(size=(7, width)), random.integers(2, size=7)
    for (name, part), slope in zip(vars(network).items(), network.gradient(inputs, targets), strict=True):
        step = 1e-6 * random.normal(size=part.shape)
        above, below = (replace(network, **{name: part + sign * step}).loss(inputs, targets) for sign in (1, -1))
        assert (above - below) / 2 == pytest.approx((slope * step).sum(), rel=1e-4, abs=1e-13)


def accuracy(recipe, rule):
    train, test = np.random.default_rng(0).uniform(-1, 1, (2, 400, 2))
    return np.mean((BinaryClassifier.train(train, rule(*train.T), recipe).margins(test) > 0) == rule(*test.T))


@pytest.mark.parametrize(
    ("recipe", "bends"),
    [
        (Recipe("perceptron"), False),
        (Recipe("svm"), False),
        (Recipe("svm", kernel="rbf"), True),
        (Recipe("bp", iterations=2000, learning_rate=0.5, hidden=8), True),
    ],
)
def test_all_learn_a_line_but_only_a_hidden_layer_or_a_kernel_learns_exclusive_or(recipe, bends):
    assert accuracy(recipe, lambda x, y: x + 2 * y > 0.5) > 0.93
    exclusive_or = accuracy(recipe, lambda x, y: x * y > 0)
    assert exclusive_or > 0.88 if bends else exclusive_or < 0.7


@pytest.mark.parametrize("classifier", ["bp", "svm"])
def test_a_rare_class_weighs_as_much_as_a_common_one(classifier):
    targets = np.arange(1000) < 100
    features = np.random.default_rng(0).normal(size=(1000, 1)) + np.where(targets, 1, -1)[:, None]
    below, above = BinaryClassifier.train(features, targets, Recipe(classifier)).margins(np.array([[-0.3], [0.3]]))
    assert below < 0 < above


@pytest.mark.parametrize("wrong", [{"classifier": "tree"}, {"kernel": "x"}, {"hidden": 0}, {"learning_rate": np.nan}])
def test_a_wrong_recipe_is_refused(wrong):
    with pytest.raises(TallycamError, match=r"Choose from|must be above 0"):
        Recipe(**wrong)
