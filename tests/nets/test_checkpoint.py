import io
import os
import pickle
import sys
import types
from collections import OrderedDict

import numpy as np
import pytest

from tallycam.errors import FileError
from tallycam.nets.checkpoint import read_checkpoint

VALUES = np.arange(12, dtype="<f4")


class Call:
    def __init__(self, function, *arguments):
        self.function, self.arguments = function, arguments

    def __reduce__(self):
        return self.function, self.arguments


@pytest.fixture
def write(tmp_path, monkeypatch):
    """`write(name=(offset, shape, strides))` saves views of `VALUES` as PyTorch's older format does."""

    def borrowed(module, name):
        thing = type(name, (), {"__module__": module})
        monkeypatch.setitem(sys.modules, module, types.SimpleNamespace(**{name: thing}))
        return thing

    storage, rebuild = borrowed("torch", "FloatStorage"), borrowed("torch._utils", "_rebuild_tensor_v2")

    class Writer(pickle.Pickler):
        def persistent_id(self, thing):
            return ("storage", storage, "0", "cpu", len(VALUES), None) if thing is VALUES else None

    def save(**entries):
        file = io.BytesIO()
        state = {
            name: entry if isinstance(entry, Call) else Call(rebuild, VALUES, *entry) for name, entry in entries.items()
        }
        for part in (0x1950A86A20F9469CFC6C, 1001, {}, OrderedDict(state), ["0"]):
            Writer(file, 2).dump(part)
        (tmp_path / "net.pth").write_bytes(file.getvalue() + len(VALUES).to_bytes(8, "little") + VALUES.tobytes())
        return tmp_path / "net.pth"

    return save


def test_tensors_are_read_with_their_offsets_and_strides(write):
    tensors = read_checkpoint(write(**{"module.a": (0, (4, 3), (1, 4)), "b": (10, (2,), (1,))}))
    assert np.array_equal(tensors["a"], VALUES.reshape(3, 4).T) and tensors["b"].tolist() == [10, 11]


def test_a_checkpoint_that_asks_to_run_code_is_refused(write, tmp_path):
    with pytest.raises(FileError, match=r"asks to run \w+\.mkdir"):
        read_checkpoint(write(a=Call(os.mkdir, str(tmp_path / "ran"))))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("view", [(11, (2,), (1,)), (0, (2,), (50,)), (0, (10**6, 10**6), (0, 0)), (-4, (2,), (1,))])
def test_a_tensor_cannot_reach_beyond_its_storage(write, view):
    with pytest.raises(FileError, match="not a checkpoint"):
        read_checkpoint(write(a=view))


def test_a_checkpoint_cut_anywhere_is_refused(write):
    path = write(a=(0, (12,), (1,)))
    for size in range(path.stat().st_size - 1, -1, -7):
        os.truncate(path, size)
        with pytest.raises(FileError, match="not a checkpoint"):
            read_checkpoint(path)


@pytest.mark.parametrize(
    "instructions",
    [
        b"Nr\xff\xff\xff\x7f.",  # a note at the two billionth place
        b"\x8e\xff\xff\xff\xff\xff\x00\x00\x00.",  # a terabyte of bytes
        b"})" + b"q\x00h\x00\x86" * 80 + b"Ns.",  # a key that doubles eighty times
        b"})" + b"\x85" * 100_000 + b"Ns.",  # and one that is nested deeper than the stack
    ],
    ids=["memo", "length", "doubling", "depth"],
)
def test_a_few_bytes_cannot_claim_the_machine(tmp_path, instructions):
    (tmp_path / "net.pth").write_bytes(instructions)
    with pytest.raises(FileError, match="not a checkpoint"):
        read_checkpoint(tmp_path / "net.pth")
