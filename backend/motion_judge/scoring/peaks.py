"""Locates the worst sample of a detection."""

from collections.abc import Callable

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.checks.context import Detection
from motion_judge.common.array_types import FloatArray
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_minimum_filter, pad_edges


def find_peak_index(analysis: ClipAnalysis, check: str, detection: Detection) -> int:
    """Return the sample at which `detection` is worst.

    That is its `peak_index` if the check set one, or else the peak of the measure for its kind of fault. A fault
    without a measure, such as a freeze, is equally bad throughout, and gives its middle.
    """
    if detection.peak_index is not None:
        return detection.peak_index
    interval, measure = detection.interval, _MEASURE_BY_CHECK.get(check)
    if measure is None or (measure is not _measure_acceleration and analysis.contacts is None):
        return (interval.start + interval.end) // 2
    return interval.find_peak(measure(analysis, detection))


def _measure_acceleration(analysis: ClipAnalysis, detection: Detection) -> FloatArray:
    """Return the distance of the worst joint's local rotation from the mean of its neighbours in time.

    The root's position and any change in the joint's offset or scale are included.
    """
    joint_motion, joint, stride = analysis.joint_motion, detection.joints[0], analysis.joint_motion.difference_stride
    indices = detection.interval.expand_bounds(stride, len(joint_motion)).indices
    tracks = [joint_motion.slice_samples(indices).local_rotations[:, joint]]
    if joint == 0:
        tracks.append(joint_motion.positions[indices, 0])
    if deformation := analysis.deformation:
        tracks += [deformation.offsets[indices, joint], deformation.log_scales[indices, joint]]
    track = pad_edges(np.column_stack(tracks), stride, stride)
    distances = rot.compute_norm(track[stride:-stride] - (track[: -2 * stride] + track[2 * stride :]) / 2)
    return distances[detection.interval.start - indices.start :][: detection.interval.length]


def _measure_slip(analysis: ClipAnalysis, detection: Detection) -> FloatArray:
    """Return the ground speed of the worst part while it is in contact, without its landing and lift-off."""
    points, indices = analysis.contacts, detection.interval.indices
    assert points
    if detection.joints[0] not in points.joints:  # the whole body slides
        return points.ground_speeds[indices].min(axis=1)
    part = points.joints.index(detection.joints[0])
    is_planted = estimate_contacts(analysis).part_mask[indices, part].astype(float)
    return points.ground_speeds[indices, part] * apply_minimum_filter(
        is_planted, analysis.joint_motion.difference_stride
    )


def _measure_height(analysis: ClipAnalysis, detection: Detection) -> FloatArray:
    assert analysis.contacts
    return analysis.contacts.min_heights[detection.interval.indices]


# Each measure returns one value per sample of the detection's interval.
_MEASURE_BY_CHECK: dict[str, Callable[[ClipAnalysis, Detection], FloatArray]] = {
    **dict.fromkeys(("pop", "jitter", "overextension"), _measure_acceleration),
    "foot_skate": _measure_slip,
    "floating": _measure_height,
}
