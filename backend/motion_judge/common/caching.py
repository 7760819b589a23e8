"""A cache whose entries live as long as the object that they were computed from."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

_Function = TypeVar("_Function", bound=Callable[..., Any])


def cache_per_object(function: _Function) -> _Function:
    """Cache `function` by the identity of its first argument, which is immutable, and by its other arguments.

    All arguments must be positional and hashable. A result that referred to the first argument would keep it alive.
    """
    results_by_owner: WeakKeyDictionary[Any, dict[Hashable, Any]] = WeakKeyDictionary()

    @wraps(function)
    def get_result(owner: Any, *arguments: Hashable) -> Any:
        results = results_by_owner.setdefault(owner, {})
        if arguments not in results:
            results[arguments] = function(owner, *arguments)
        return results[arguments]

    return cast(_Function, get_result)
