"""Progress reporting for long operations."""

from collections.abc import Callable

ProgressCallback = Callable[[float], None]  # receives the completed fraction, 0 to 1, and may raise to cancel


def scale_progress(progress: ProgressCallback | None, start: float = 0.0, end: float = 1.0) -> ProgressCallback:
    """Return the callback of a step that covers `start` to `end` of the work that `progress` follows, if any."""
    return lambda fraction: progress(start + fraction * (end - start)) if progress else None


def create_item_progress(progress: ProgressCallback | None, index: int, count: int) -> ProgressCallback:
    """Return the callback of item `index` among `count` items of equal cost."""
    return scale_progress(progress, index / count, (index + 1) / count)
