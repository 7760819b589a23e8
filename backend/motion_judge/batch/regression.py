"""The `regression` check: changes from the baseline in frame rate, length, travel or range of motion."""

from collections.abc import Iterator

from motion_judge.schema.results import ClipResult, Finding

MAX_RATE_CHANGE = 0.0005  # fraction; under the 0.1% between 30 and 29.97 fps
MAX_TRAVEL_CHANGE = 0.2  # fraction; locking the feet of a skating walk changes its travel by less
MIN_TRAVEL_CHANGE_M = 0.1  # the sway of a standing body
MAX_ACTIVITY_RATIO = 2.0  # removing jitter or a pop changes the range of motion by far less
MIN_ACTIVITY_CHANGE_DEGREES = 3.0  # smaller movement is hardly visible


def find_regressions(clip: ClipResult, old: ClipResult) -> Iterator[Finding]:
    """Yield an error for each of the rate, length, travel and activity of `clip` that differs from that of `old`."""
    for value, unit, message in _list_changes(clip, old):
        yield create_regression_finding(clip, message, value, unit)


def create_regression_finding(clip: ClipResult, message: str, value: float = 0.0, unit: str = "") -> Finding:
    """Return an error that spans the whole of `clip`."""
    return Finding(
        check="regression",
        severity="error",
        start=clip.first_frame or 0,
        end=clip.last_frame or 0,
        bones=[],
        value=value,
        unit=unit,
        message=f"{message}. If that is intended, record the baseline again",
    )


def _list_changes(clip: ClipResult, old: ClipResult) -> Iterator[tuple[float, str, str]]:
    if clip.kind == "pose" and old.kind != "pose":
        yield 0.0, "°", "The clip is a static pose, and moved in the baseline"
        return
    if clip.fps and old.fps and abs(clip.fps / old.fps - 1) > MAX_RATE_CHANGE:
        yield clip.fps, "fps", f"The frame rate is {clip.fps:g} fps, and was {old.fps:g} in the baseline"
    if (frame_count := _count_frames(clip)) != _count_frames(old):
        yield frame_count, "frames", f"The clip has {frame_count} frames, and had {_count_frames(old)} in the baseline"
    if clip.travel is not None and old.travel is not None:
        if abs(clip.travel - old.travel) > max(MAX_TRAVEL_CHANGE * old.travel, MIN_TRAVEL_CHANGE_M):
            yield (
                clip.travel,
                "m",
                f"The root travels {clip.travel:.2f} m, and travelled {old.travel:.2f} in the baseline",
            )
    elif clip.treadmill and clip.treadmill.inferred and not old.treadmill:  # a baseline of 0.1.0 has no `travel`
        yield 0.0, "m", "The clip is in place, and had root motion in the baseline"
    for limb in (limb for limb in clip.activity if limb in old.activity):
        low, high = sorted((degrees := clip.activity[limb], old_degrees := old.activity[limb]))
        if high > MAX_ACTIVITY_RATIO * low and high - low > MIN_ACTIVITY_CHANGE_DEGREES:
            name = limb.replace("_", " ")
            yield degrees, "°", f"The {name} moves by {degrees:.0f}°, and moved by {old_degrees:.0f}° in the baseline"


def _count_frames(clip: ClipResult) -> int:
    return (clip.last_frame or 0) - (clip.first_frame or 0) + 1
