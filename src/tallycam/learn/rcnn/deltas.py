"""A box as a correction to another, which is what both stages regress."""

import numpy as np

from tallycam.boxes import Floats, around, centres, sizes


def deltas_between(proposed: Floats, true: Floats) -> Floats:
    size = sizes(proposed)
    return np.concatenate([(centres(true) - centres(proposed)) / size, np.log(sizes(true) / size)], axis=-1)


def corrected(proposed: Floats, deltas: Floats) -> Floats:
    size, deltas = sizes(proposed), deltas.clip(-1.5, 1.5)
    return around(centres(proposed) + deltas[..., :2] * size, size * np.exp(deltas[..., 2:]))
