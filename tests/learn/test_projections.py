import numpy as np
import pytest

from tallycam.learn.projections import fit_lda, fit_pca


@pytest.mark.parametrize("shape", [(200, 40), (40, 200), (4, 30)])
def test_randomised_pca_matches_the_exact_one(shape):
    random = np.random.default_rng(0)
    samples = (random.normal(size=shape) * 0.8 ** np.arange(shape[1]) + 3).astype(np.float32)
    _, singular_values, exact_axes = np.linalg.svd(samples - samples.mean(axis=0))
    pca, count = fit_pca(samples, 5, power_iterations=2), min(5, len(samples) - 1)
    assert pca.variances == pytest.approx(singular_values[:count] ** 2 / (len(samples) - 1), rel=1e-3)
    assert np.abs(exact_axes[:count] @ pca.axes) == pytest.approx(np.eye(count), abs=1e-2)


def test_lda_of_two_classes_is_fishers_direction():
    labels, random = np.arange(400) % 2, np.random.default_rng(0)
    points = random.normal(size=(400, 3)) @ random.normal(size=(3, 3)) + labels[:, None] * (1, 0, 0)
    first, second = points[labels == 0], points[labels == 1]
    expected = np.linalg.solve(np.cov(first.T) + np.cov(second.T), second.mean(axis=0) - first.mean(axis=0))
    axis = fit_lda(points, labels.tolist(), shrinkage=0)[:, 0]
    assert axis / axis[0] == pytest.approx(expected / expected[0])
