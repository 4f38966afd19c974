"""Reading PyTorch's older checkpoint format without PyTorch and without running the file's code.

Even with every import refused, `pickle` lets a few bytes claim gigabytes or hours. So its instructions are only
listed by the library, and the few that a state dictionary needs are carried out here.
"""

import io
import math
import pickletools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.boxes import Floats
from tallycam.errors import FileError, file_errors

_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "torch FloatStorage": "<f4",
    "torch DoubleStorage": "<f8",
    "torch HalfStorage": "<f2",
    "torch LongStorage": "<i8",
}
_DICTIONARY, _TENSOR = "collections OrderedDict", "torch._utils _rebuild_tensor_v2"
_LITERALS = {"BINUNICODE", "SHORT_BINSTRING", "BINSTRING", "BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "NONE"}
_CONSTRUCTORS = {"EMPTY_DICT": dict, "EMPTY_LIST": list, "NEWFALSE": bool, "NEWTRUE": lambda: True}
_OPERANDS = {
    "EMPTY_TUPLE": 0,
    "TUPLE1": 1,
    "TUPLE2": 2,
    "TUPLE3": 3,
    "APPEND": 1,
    "SETITEM": 2,
    "REDUCE": 2,
    "BUILD": 1,
}
_MAX_AXES = 8
_MAX_SHARING = 4  # Tied weights are views of one storage, and each is copied.


@dataclass(frozen=True)
class _StoredTensor:
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def __post_init__(self) -> None:
        numbers = (self.offset, *self.shape[:_MAX_AXES], *self.strides[:_MAX_AXES])
        is_valid = type(self.storage) is str and len(self.shape) == len(self.strides) <= _MAX_AXES
        if not (is_valid and all(type(number) is int and number >= 0 for number in numbers)):
            raise ValueError("a tensor has no proper shape")

    def to_array(self, values: Floats) -> Floats:
        # Unlike stride tricks, this constructor checks that the view stays within the buffer.
        strides = [stride * values.itemsize for stride in self.strides]
        return np.ndarray(self.shape, values.dtype, values, self.offset * values.itemsize, strides).astype(np.float32)


def read_checkpoint(path: Path) -> dict[str, Floats]:
    """A state dictionary's tensors by name, as float32."""
    with file_errors(path, "read"):
        file, dtypes = io.BytesIO(content := path.read_bytes()), dict[str, str]()
    try:
        with np.errstate(all="ignore"):
            if _load_pickle(file, dtypes) != _MAGIC:
                raise ValueError("it has another format")
            _protocol, _machine, tensors, keys = (_load_pickle(file, dtypes) for _ in range(4))
            storages = {}
            for key in keys:
                dtype, length = np.dtype(dtypes[_require_text(key)]), int.from_bytes(file.read(8), "little")
                storages[key] = np.frombuffer(file.read(length * dtype.itemsize), dtype, length)
            if sum(math.prod(tensor.shape) for tensor in tensors.values()) > _MAX_SHARING * len(content) // 2:
                raise ValueError("its tensors are larger than the file")
            return {
                name.removeprefix("module."): tensor.to_array(storages[tensor.storage])
                for name, tensor in tensors.items()
            }
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, DeprecationWarning) as error:
        raise FileError(path, f"is not a checkpoint of plain tensors: {str(error)[:200]}") from error


def _load_pickle(file: io.BytesIO, dtypes: dict[str, str]) -> Any:
    """The next pickle. Each storage that it names is added to `dtypes`. Imports stay as their names."""
    stack, marks, memo = list[Any](), list[int](), dict[object, Any]()
    for instruction, argument, _ in pickletools.genops(file):
        name = instruction.name
        if name in _LITERALS:
            stack.append(argument)
        elif name in _CONSTRUCTORS:
            stack.append(_CONSTRUCTORS[name]())  # type: ignore[operator]
        elif name == "GLOBAL":
            if argument not in (_DICTIONARY, _TENSOR, *_STORAGES):
                raise ValueError(f"it asks to run {str(argument).replace(' ', '.')}")
            stack.append(argument)
        elif name in ("BINPUT", "LONG_BINPUT"):
            memo[argument] = stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif name == "MARK":
            marks.append(len(stack))
        elif name == "BINPERSID":
            _, kind, key = stack.pop()[:3]
            dtypes[_require_text(key)] = _STORAGES[_require_text(kind)]
            stack.append(key)
        elif name in (*_OPERANDS, "TUPLE", "APPENDS", "SETITEMS"):
            first = len(stack) - _OPERANDS[name] if name in _OPERANDS else marks.pop()
            operands, stack[first:] = stack[first:], []
            _combine(name, operands, stack)
        elif name not in ("PROTO", "STOP"):
            raise ValueError(f"it has the instruction {name}")
    return stack.pop()


def _combine(name: str, operands: list[Any], stack: list[Any]) -> None:
    """`BUILD` would set a dictionary's attributes, which hold no weights."""
    if "TUPLE" in name:
        stack.append(tuple(operands))
    elif name.startswith("APPEND"):
        stack[-1].extend(operands)
    elif name.startswith("SETITEM"):
        stack[-1].update(zip(map(_require_text, operands[::2]), operands[1::2], strict=True))
    elif name == "REDUCE":
        function, arguments = operands
        if function == _TENSOR:
            stack.append(_StoredTensor(*arguments[:4]))
        else:  # Python 2 gave a dictionary its items here. They are taken out, so they can be copied only once.
            items = arguments[0] if arguments else []
            stack.append({_require_text(key): value for key, value in items})
            items.clear()


def _require_text(key: object) -> str:
    """Hashing anything else, such as tuples of tuples, may never end."""
    if not isinstance(key, str):
        raise ValueError("a name is not text")
    return key
