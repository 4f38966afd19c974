"""Linear projections: principal component analysis and linear discriminant analysis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallycam.boxes import Floats

_OVERSAMPLING = 10  # Extra random directions make the last of the wanted components accurate.


class PrincipalComponents(NamedTuple):
    mean: Floats  # (features,)
    axes: Floats  # (features, components)
    variances: Floats  # (components,)


def fit_pca(samples: Floats, max_components: int, power_iterations: int) -> PrincipalComponents:
    """The leading components by randomised SVD (Halko, Martinsson and Tropp), which is far faster than an exact one."""
    count, mean = min(max_components, len(samples) - 1), samples.mean(axis=0)
    is_wide = len(samples) < samples.shape[1]
    matrix = (samples - mean).T if is_wide else samples - mean
    sketch = np.random.RandomState(0).normal(size=(matrix.shape[1], count + _OVERSAMPLING)).astype(matrix.dtype)
    for _ in range(power_iterations):  # More than two would need a QR step between them, to keep precision.
        sketch = matrix.T @ (matrix @ sketch)
    basis = np.linalg.qr(matrix @ sketch).Q
    left, singular_values, right = np.linalg.svd(basis.T @ matrix, full_matrices=False)
    axes = basis @ left if is_wide else right.T
    return PrincipalComponents(mean, axes[:, :count], singular_values[:count] ** 2 / (len(samples) - 1))


def fit_lda(points: Floats, labels: Sequence[int], shrinkage: float) -> Floats:
    """The (features, features) axes, ordered by how well they separate the classes.

    `shrinkage`, from 0 to 1, moves each covariance towards a multiple of the identity, for classes with few points.
    """
    classes = np.unique(labels, return_inverse=True)[1]
    class_means = np.array([points[classes == number].mean(axis=0) for number in range(classes.max() + 1)])
    within = _shrunk_covariance(points - class_means[classes], shrinkage)
    between = _shrunk_covariance(points - points.mean(axis=0), shrinkage) - within
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T
    axes: Floats = whitening @ np.linalg.eigh(whitening.T @ between @ whitening).eigenvectors[:, ::-1]
    return axes


def _shrunk_covariance(centred: Floats, shrinkage: float) -> Floats:
    covariance = centred.T @ centred / len(centred)
    shrunk: Floats = (1 - shrinkage) * covariance + shrinkage * covariance.diagonal().mean() * np.eye(len(covariance))
    return shrunk
