from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tallycam.errors import FileError
from tallycam.learn.model_file import is_model, open_model, write_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    write_model(path, "gender", {"labels": ["a", "b"]}, {"weights": np.arange(4.0)})
    return path


@given(st.integers(-140, 600), st.integers(0, 255))
@example(-69, 99)  # an unknown compression method
def test_a_damaged_file_is_refused_or_reads_the_same(model, at, byte):
    content, damaged = bytearray(model.read_bytes()), model.with_name("damaged.npz")
    content[at] = byte
    damaged.write_bytes(content)
    is_model(damaged)
    with suppress(FileError):
        with open_model(damaged, "gender") as (facts, arrays):
            weights = arrays["weights"]
        assert facts == {"labels": ["a", "b"]} and weights.tolist() == [0, 1, 2, 3]
