"""A box encoded as offsets from another box, which both stages regress."""

import numpy as np

from tallycam.boxes import Floats, centres, sizes, to_xyxy


def encode_deltas(proposed: Floats, true: Floats) -> Floats:
    size = sizes(proposed)
    return np.concatenate([(centres(true) - centres(proposed)) / size, np.log(sizes(true) / size)], axis=-1)


def apply_deltas(proposed: Floats, deltas: Floats) -> Floats:
    size, deltas = sizes(proposed), deltas.clip(-1.5, 1.5)
    return to_xyxy(centres(proposed) + deltas[..., :2] * size, size * np.exp(deltas[..., 2:]))
