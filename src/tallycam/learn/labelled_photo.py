"""A photo with its true boxes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tallycam.boxes import Floats, Mask


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    xyxy: Floats  # in the upright photo
    class_name: NDArray[np.str_]
    ignored: Mask  # A crowd or a very small box counts as neither an object nor background.
