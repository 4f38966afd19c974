"""Reading PyTorch's older checkpoint format without PyTorch and without running the file's code."""

import io
import pickle
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.boxes import Floats
from tallycam.errors import FileError, blaming

_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}


@dataclass(frozen=True)
class _Tensor:
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def taken_from(self, values: Floats) -> Floats:
        if np.prod(self.shape, dtype=object) > len(values):
            raise ValueError("a tensor is larger than its storage")
        # Unlike stride tricks, this constructor checks that the view stays within the buffer.
        strides = [stride * values.itemsize for stride in self.strides]
        return np.ndarray(self.shape, values.dtype, values, self.offset * values.itemsize, strides).astype(np.float32)


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.dtypes: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *fields: _Tensor(*fields[:4])
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")

    def persistent_load(self, reference: Any) -> str:
        _, dtype, key, *_ = reference
        self.dtypes[key] = dtype
        return str(key)


def read_checkpoint(path: Path) -> dict[str, Floats]:
    """A state dictionary's tensors by name, as float32."""
    with blaming(path, "read"):
        file = io.BytesIO(path.read_bytes())
    try:
        magic, _protocol, _machine = (_Reader(file).load() for _ in range(3))
        if magic != _MAGIC:
            raise ValueError("it has another format")
        reader = _Reader(file)
        tensors = reader.load()
        storages = {}
        for key in _Reader(file).load():
            dtype, length = np.dtype(reader.dtypes[key]), int.from_bytes(file.read(8), "little")
            storages[key] = np.frombuffer(file.read(length * dtype.itemsize), dtype, length)
        return {name.removeprefix("module."): one.taken_from(storages[one.storage]) for name, one in tensors.items()}
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise FileError(path, f"is not a checkpoint of plain tensors: {error}") from error
