"""Converts nested dictionaries and lists of arrays, from a pickle or from a caller, to named arrays and back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from motion_judge.common.errors import JudgeError
from motion_judge.formats.npz.archive import GROUP_SEPARATOR, UNNAMED_ARRAY, StoredArray
from motion_judge.formats.validation import MAX_CONTAINER_DEPTH, MAX_CONTAINER_ITEMS, MAX_NAME_LENGTH

_NUMBER_TYPES = (int, float, np.number, np.bool_)


@dataclass(eq=False)
class Reference:
    """A value that a pickle refers to before it defines it."""

    value: Any = None


def flatten_container(container: Any, source: str) -> dict[str, StoredArray]:
    """Return the arrays, tensors, numbers and strings in `container` by path. Other values are omitted."""
    arrays: dict[str, StoredArray] = {}
    item_count = 0

    def visit_value(value: Any, path: str, is_named: bool, depth: int) -> None:
        nonlocal item_count
        item_count += len(value) if isinstance(value, Mapping | list | tuple) else 0
        for count, limit, quantity in (
            (item_count, MAX_CONTAINER_ITEMS, "items in dictionaries and lists"),
            (depth, MAX_CONTAINER_DEPTH, "levels of nesting"),
            (len(path), MAX_NAME_LENGTH, "characters in the name of an array"),
        ):
            if count > limit:
                raise JudgeError(f"{source}: it has more than the limit of {limit:,} {quantity}. Save only the motion.")
        if isinstance(value, Reference):
            visit_value(value.value, path, is_named, depth + 1)
        elif array := _convert_to_stored_array(value):
            arrays[_get_array_name(path, is_named)] = array
        else:
            for key, child in _iterate_children(value):
                visit_value(child, _join_path(path, key), isinstance(value, Mapping), depth + 1)

    visit_value(container, "", False, 0)
    return arrays


def replace_edited_arrays(
    container: Any, arrays: Mapping[str, StoredArray], path: str = "", is_named: bool = False
) -> Any:
    """Return `container` with the edited `arrays` in place of the originals, which are not modified.

    A tensor is replaced by a tensor of the same dtype on the same device.
    """
    if array := arrays.get(_get_array_name(path, is_named)) if not isinstance(container, Mapping) else None:
        if not array.is_edited:
            return container
        return container.new_tensor(array.values) if _is_tensor(container) else array.values
    children = {
        key: replace_edited_arrays(child, arrays, _join_path(path, key), isinstance(container, Mapping))
        for key, child in _iterate_children(container)
    }
    if isinstance(container, Mapping):
        return children
    return list(children.values()) if children else container


def _iterate_children(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list | tuple):
        yield from enumerate(value)
    elif isinstance(value, np.ndarray):  # of objects
        yield from enumerate(value.flat)


def _join_path(path: str, key: object) -> str:
    return f"{path}{GROUP_SEPARATOR}{key}" if path else str(key)


def _get_array_name(path: str, is_named: bool) -> str:
    """Return the name of the array at `path`. Each item of a list is a group, since it is a separate sequence."""
    return path if is_named else _join_path(path, UNNAMED_ARRAY)


def _is_tensor(value: Any) -> bool:
    """Return whether `value` is a torch tensor, without importing torch."""
    return hasattr(value, "detach") and hasattr(value, "new_tensor")


def _convert_to_stored_array(value: Any) -> StoredArray | None:
    """Return `value` as an array, or None if it is a container of arrays or of an unsupported type."""
    if isinstance(value, StoredArray):
        return replace(value)
    if _is_tensor(value):
        has_numpy_dtype = not value.is_floating_point() or value.element_size() >= 4
        tensor = value.detach().cpu()
        return StoredArray.from_array((tensor if has_numpy_dtype else tensor.float()).numpy())
    if isinstance(value, np.ndarray):
        return None if value.dtype.hasobject else StoredArray.from_array(value)
    is_sequence = isinstance(value, list | tuple)
    items: Sequence[Any] = value if is_sequence else [value]
    if items and all(isinstance(item, str) for item in items):
        dtype = np.dtype((np.str_, max(1, *map(len, items))))
        return StoredArray((len(items),) * is_sequence, dtype, lambda: np.array(value, dtype))
    if items and all(isinstance(item, _NUMBER_TYPES) for item in items):
        values = np.array(value)
        return None if values.dtype.hasobject else StoredArray.from_array(values)  # an integer may exceed 64 bits
    return None
