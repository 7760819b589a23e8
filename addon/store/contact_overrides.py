"""Foot contact intervals, as detected or as overridden by the user. Frames are result frames, and inclusive."""

from typing import Literal

from ..client.messages import ClipEntry
from ..scene import stored_settings
from .results import Result

ContactInterval = tuple[int, int]
BarPart = Literal["START", "END", "BAR", "GAP"]
NEW_CONTACT_SECONDS = 0.2


def get_contacts(result: Result) -> dict[str, list[ContactInterval]]:
    """Return the intervals of each foot bone. A stored override replaces the detected intervals of its bone."""
    contacts = {
        bone: [(first, last) for first, last in intervals]
        for bone, intervals in result.clip["view"]["contacts"].items()
    }
    to_result, owner = result.to_owner.inverse, result.reference.owner
    for bone, intervals in stored_settings.get_contacts(owner).items() if owner else ():
        if bone in contacts:
            contacts[bone] = sorted(to_result.map_range(*interval) for interval in intervals)
    return contacts


def set_contacts(result: Result, bone: str, intervals: list[ContactInterval]) -> None:
    """Store `intervals` as the override for `bone` on the result's owner."""
    owner = result.reference.owner
    owner_intervals = [[*map(result.to_owner, interval)] for interval in intervals]
    stored_settings.set_contacts(owner, stored_settings.get_contacts(owner) | {bone: owner_intervals})


def find_interval(intervals: list[ContactInterval], frame: int) -> ContactInterval | None:
    """Return the interval that contains `frame`, or None."""
    return next((interval for interval in intervals if interval[0] <= frame <= interval[1]), None)


def edit_intervals(intervals: list[ContactInterval], frame: int, operation: str, fps: float) -> list[ContactInterval]:
    """Return `intervals` after `operation`, with overlapping and adjacent intervals merged.

    "START" moves the start of the current or next interval to `frame`. "END" moves the end of the current or previous
    interval to `frame`. "TOGGLE" removes the interval at `frame`, or adds one of `NEW_CONTACT_SECONDS` there.
    """
    if operation == "TOGGLE":
        removed = find_interval(intervals, frame)
        added = None if removed else (frame, frame + round(NEW_CONTACT_SECONDS * fps))
    elif operation == "START":
        removed = next((interval for interval in intervals if interval[1] >= frame), None)
        added = frame, removed[1] if removed else frame
    else:
        removed = next((interval for interval in reversed(intervals) if interval[0] <= frame), None)
        added = removed[0] if removed else frame, frame
    return _replace_interval(intervals, removed, added)


def find_bar_part(
    intervals: list[ContactInterval], frame: float, tolerance: float
) -> tuple[BarPart, ContactInterval | None]:
    """Return the part of a foot lane at `frame`, and its interval. An end is hit within `tolerance` frames of it."""
    under_pointer = find_interval(intervals, round(frame))
    for first, last in [under_pointer] if under_pointer else intervals:
        max_distance = min(tolerance, (last - first + 1) / 3) if under_pointer else tolerance
        to_start, to_end = abs(frame - first + 0.5), abs(frame - last - 0.5)
        if min(to_start, to_end) <= max_distance:
            return "START" if to_start < to_end else "END", (first, last)
    return "BAR" if under_pointer else "GAP", under_pointer


def drag_interval(
    clip: ClipEntry,
    intervals: list[ContactInterval],
    interval: ContactInterval | None,
    part: BarPart,
    start_frame: float,
    frame: float,
) -> list[ContactInterval]:
    """Return `intervals` after `part` of `interval` is dragged from `start_frame` to `frame`, limited to `clip`.

    A drag in a gap adds an interval, and a click there adds one of `NEW_CONTACT_SECONDS`.
    """
    shift = round(frame - start_frame)
    if interval is None:
        length = shift or round(NEW_CONTACT_SECONDS * clip["fps"])
        first, last = sorted((round(start_frame), round(start_frame) + length))
    elif part == "START":
        first, last = min(interval[0] + shift, interval[1]), interval[1]
    elif part == "END":
        first, last = interval[0], max(interval[1] + shift, interval[0])
    else:
        first, last = interval[0] + shift, interval[1] + shift
    first, last = (min(max(end, clip["first_frame"]), clip["last_frame"]) for end in (first, last))
    return _replace_interval(intervals, interval, (first, last))


def _replace_interval(
    intervals: list[ContactInterval], removed: ContactInterval | None, added: ContactInterval | None
) -> list[ContactInterval]:
    merged: list[ContactInterval] = []
    for first, last in sorted([interval for interval in intervals if interval != removed] + ([added] if added else [])):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return merged
