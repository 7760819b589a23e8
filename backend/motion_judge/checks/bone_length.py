"""Detects a bone that is stretched, scaled or detached, against its bind length."""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import Check, CheckContext, Detection, Thresholds
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import find_runs

MIN_DURATION_S = 0.08  # a briefer change is a pop
MAX_GAP_S = 0.3  # shorter returns to the bind length belong to the same finding


def detect_bone_length_changes(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each run in which a joint's offset or scale differs from its bind value. Magnitudes are percentages."""
    context.require_humanoid()
    joint_motion, deformation = context.joint_motion, context.analysis.deformation
    if deformation is None:
        return
    names, max_gap = joint_motion.bone_names, joint_motion.count_samples(MAX_GAP_S)
    min_length = min(joint_motion.count_samples(MIN_DURATION_S), len(joint_motion))
    distances = rot.compute_norm(deformation.offsets)
    stretches = 100 * distances / deformation.reference_lengths
    scalings = 100 * (np.exp(np.abs(deformation.log_scales).max(axis=-1)) - 1)
    scaled_joints = scalings > thresholds.warning / 2
    for joint, parent in enumerate(joint_motion.parents):
        # A scaled bone scales its descendants and moves them, which are not further faults.
        inherited = scaled_joints[:, parent] if parent >= 0 else np.False_
        for interval in find_runs(scaled_joints[:, joint] & ~inherited, min_length, max_gap=max_gap):
            log_scales = deformation.log_scales[interval.indices, joint].ravel()
            percent = float(100 * np.exp(log_scales[np.abs(log_scales).argmax()]))
            message = f"{names[joint]} is scaled to {percent:.0f}% of its size"
            peak_index = interval.find_peak(scalings[interval.indices, joint])
            magnitude = float(scalings[interval.indices, joint].max())
            yield Detection(interval, (joint,), magnitude, percent, "%", message, peak_index=peak_index)
        for interval in find_runs(
            (stretches[:, joint] > thresholds.warning / 2) & ~inherited, min_length, max_gap=max_gap
        ):
            cm = float(distances[interval.indices, joint].max()) * joint_motion.body_size_cm
            message = f"{names[joint]} is {cm:.0f} cm from where it attaches to {names[parent]}"
            peak_index = interval.find_peak(stretches[interval.indices, joint])
            magnitude = float(stretches[interval.indices, joint].max())
            yield Detection(interval, (joint, parent), magnitude, cm, "cm", message, peak_index=peak_index)


# Stretchy IK adds up to about a quarter to a limb, and squash and stretch can double a cartoon's.
BONE_LENGTH = Check(
    "bone_length",
    detect_bone_length_changes,
    mocap=Thresholds(28, 45),
    game=Thresholds(35, 60),
    stylised=Thresholds(100, 180),
    requires_motion=False,
)
