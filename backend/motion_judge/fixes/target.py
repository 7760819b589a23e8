"""The input of a fix function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.motion.intervals import Interval


@dataclass(frozen=True)
class FixTarget:
    """One interval to fix, in sample and joint indices of the clip's `JointMotion`."""

    interval: Interval
    joints: tuple[int, ...]  # in descending order of magnitude
    attempt: int = 0  # selects the fix's parameters; incremented after a regression
    is_exact: bool = False  # the user chose the interval, so the fix must not extend it
    # The pipeline enforces `bounds` and `pin_hips` afterwards. A solver does better if it takes them as constraints.
    bounds: Interval | None = None  # the samples that may change; None if all may
    pin_hips: bool = False  # the horizontal path of the hips must not change
    cutoff_hz: float | None = None  # these two are the user's settings, which replace the parameters of `attempt`
    blend_s: float | None = None


FixFunction = Callable[[ClipAnalysis, EditableRig, Sequence[FixTarget]], EditableRig]


def frames_to_interval(analysis: ClipAnalysis, first: float, last: float) -> Interval | None:
    """Return the samples in source frames `first` to `last` inclusive, or None if there are none."""
    start, end = analysis.source_frames.searchsorted([first - 0.5, last + 0.5]).tolist()
    if start == end and 0 < start < len(analysis.joint_motion) and first <= last:  # the range lies between two samples
        start, end = start - 1, end + 1
    return Interval(start, end - 1) if start < end else None
