"""The allow-list of the pickle decoder: plain containers and NumPy arrays.

A name in a pickle only selects one of the functions below, which validate their arguments and copy no data. They raise
ValueError or TypeError for invalid arguments.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.formats.npz.archive import StoredArray
from motion_judge.formats.npz.containers import Reference

_MAX_DIMENSIONS = 16
_ALLOWED_DTYPE = re.compile(r"b1|[iu][1248]|f[248]|[US]\d{1,6}|O[48]")


class RejectedTypeError(Exception):
    """Raised with the name of a type that is not on the allow-list."""


@dataclass(frozen=True)
class GlobalName:
    """The name of a class or function in a pickle. It is never resolved."""

    name: str


@dataclass(eq=False)
class PickledDtype:
    dtype: np.dtype[Any]


class PickledArray(Reference):
    """A NumPy array, whose state follows its construction."""


class JoblibArray(Reference):
    """An array of `joblib.dump`, whose bytes follow its state in the stream."""


def validate_shape(shape: Any) -> tuple[int, ...]:
    if not isinstance(shape, tuple | list) or len(shape) > _MAX_DIMENSIONS:
        raise ValueError("an array's shape is invalid")
    if not all(type(length) is int and 0 <= length < 2**48 for length in shape):
        raise ValueError("an array's shape is invalid")
    return tuple(shape)


def get_dtype(value: Any) -> np.dtype[Any]:
    if not isinstance(value, PickledDtype):
        raise RejectedTypeError("an array of an unsupported dtype")
    return value.dtype


def create_array(data: Any, dtype: np.dtype[Any], shape: tuple[int, ...], is_fortran_order: bool) -> StoredArray:
    """Return the array whose bytes are `data`. Protocol 2 and Python 2 store bytes as a Latin-1 string."""
    if not isinstance(data, memoryview | str) or dtype.hasobject or not dtype.itemsize:
        raise ValueError("an array's data is not bytes")
    if len(data) != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"an array of shape {shape} has {len(data)} bytes")

    def read_values() -> NDArray[Any]:
        buffer = data.encode("latin-1", "replace") if isinstance(data, str) else data
        return np.frombuffer(buffer, dtype).reshape(shape, order="F" if is_fortran_order else "C").copy()

    return StoredArray(shape, dtype, read_values)


def set_state(target: Any, state: Any) -> None:
    """Apply the pickled `state` of a dtype or an array. The attributes of any other object are ignored."""
    if isinstance(target, PickledDtype):
        target.dtype = target.dtype.newbyteorder(">" if state[1] == ">" else "<")
    elif isinstance(target, PickledArray):
        _, shape, pickled_dtype, is_fortran_order, data = state
        shape, dtype = validate_shape(shape), get_dtype(pickled_dtype)
        if dtype.hasobject:  # `data` is the list of the items
            target.value = data if shape else data[0]
        else:
            target.value = create_array(data, dtype, shape, bool(is_fortran_order))


def _create_dtype(code: Any, *_: Any) -> PickledDtype:
    if not _ALLOWED_DTYPE.fullmatch(code):
        raise RejectedTypeError(f"numpy.dtype('{code[:20]}')")
    return PickledDtype(np.dtype("O" if code.startswith("O") else code))


def _create_scalar(pickled_dtype: Any, data: Any) -> Any:
    """Return a number as a Python value, since it may be a dictionary key, and a string as an array."""
    if not (dtype := get_dtype(pickled_dtype)).itemsize:
        return ""
    array = create_array(data, dtype, (), False)
    return array.read_values().item() if dtype.kind in "biuf" else array


def _create_from_buffer(data: Any, pickled_dtype: Any, shape: Any, order: Any, axes: Any = None) -> StoredArray:
    """Return an array of protocol 5. `axes` is the permutation of a transposed array."""
    array = create_array(data, get_dtype(pickled_dtype), validate_shape(shape), order == "F")
    if axes is None:
        return array
    if sorted(permutation := validate_shape(axes)) != list(range(len(array.shape))):
        raise ValueError("an array's axis order is invalid")
    transposed_shape = tuple(array.shape[axis] for axis in permutation)
    return StoredArray(transposed_shape, array.dtype, lambda: array.read_values().transpose(permutation))


Constructors = dict[str, Callable[..., Any]]

CONSTRUCTORS: Constructors = {
    "builtins.bytes": lambda: "",
    "builtins.dict": lambda: {},
    "builtins.frozenset": lambda items: items,
    "builtins.list": lambda: [],
    "builtins.set": lambda items: items,
    "collections.OrderedDict": lambda: {},
    "collections.defaultdict": lambda *_: {},
    "_codecs.encode": lambda text, _: text,
    "joblib.numpy_pickle.NumpyArrayWrapper": lambda: JoblibArray(),
    "numpy.dtype": _create_dtype,
    "numpy.ndarray": lambda *_: PickledArray(),
    "numpy.core.multiarray._reconstruct": lambda *_: PickledArray(),
    "numpy.core.multiarray.scalar": _create_scalar,
    "numpy.core.numeric._frombuffer": _create_from_buffer,
}


def normalize_global_name(module: Any, name: Any) -> str:
    """Return the key in `CONSTRUCTORS` for `name` in `module`, which Python 3 and NumPy 2 renamed."""
    if not (isinstance(module, str) and isinstance(name, str)):
        raise ValueError("a global name is not a string")
    return f"{module[:80]}.{name[:80]}".replace("__builtin__.", "builtins.").replace("numpy._core.", "numpy.core.")
