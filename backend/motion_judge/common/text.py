"""Text for messages and reports."""

from collections.abc import Sequence


def escape_surrogates(name: str) -> str:
    """Replace lone surrogates in `name`, as from a non-UTF-8 file name, with escapes that JSON can encode."""
    return name.encode(errors="backslashreplace").decode()


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or the regular plural of `noun`."""
    return f"{count} {noun}{'s' * (count != 1)}"


def join_names(names: Sequence[str], max_count: int = 12) -> str:
    """Return the first `max_count` of `names`, separated by commas, and the number of the others."""
    return ", ".join(names[:max_count]) + (f" and {len(names) - max_count} more" if len(names) > max_count else "")
