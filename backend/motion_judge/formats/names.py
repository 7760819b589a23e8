"""Unique names for bones, armatures and actions."""

from collections import Counter
from collections.abc import Sequence


def deduplicate_names(names: Sequence[str]) -> tuple[str, ...]:
    """Return `names` with the suffixes .001, .002 and so on appended to duplicates, as in Blender."""
    used_names = set(names)
    repeat_counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        candidate = name
        while repeat_counts[name] and candidate in used_names:
            candidate = f"{name}.{repeat_counts[name]:03}"
            repeat_counts[name] += candidate in used_names
        repeat_counts[name] += 1
        used_names.add(candidate)
        unique_names.append(candidate)
    return tuple(unique_names)
