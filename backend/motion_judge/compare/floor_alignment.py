"""Finds the target's floor from the source's, since a target's own estimate follows feet that float or sink."""

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.motion import rotations as rot
from motion_judge.rig.up_axis import get_y_up_rotation

ORIGIN_TOLERANCE = 0.08  # body sizes: a floor this near to a reference height is at that height
ANKLE_HEIGHT = 0.085  # body sizes above the sole
MAX_ANKLE_HEIGHT_ERROR = 0.2  # body sizes; boots and stylised feet differ this much from ANKLE_HEIGHT
MAX_ROOT_SCALE_RATIO = 1.35  # retargeters scale the root by hip height or stature, which differ this much from the legs


def estimate_floor_heights(pair: AlignedPair) -> tuple[float, float]:
    """Return the heights of one floor under the source and under the target, each in its own body sizes.

    If the source stands at height 0 or where its rest pose stands, so must the target. Otherwise the source is on a
    ledge or has an arbitrary origin, and only a target with the same rig has a known floor.
    """
    source, target = pair.source, pair.target
    source_floor = source.floor_height
    if target.ground or target.settings.floor is not None or not (source.contacts and target.contacts):
        return source_floor, target.floor_height
    if pair.rigs.has_same_axes and pair.rigs.has_same_proportions:
        return source_floor, source_floor
    source_heights, target_heights = get_sole_heights(pair)
    mask = pair.contact_mask
    standing_height = (
        float(np.median((target_heights - (source_heights - source_floor) * pair.scale)[mask]))
        if mask.any()
        else target.floor_height
    )
    source_offset = min((source_floor - height for height in _list_reference_heights(source)), key=abs)
    if abs(source_offset) > ORIGIN_TOLERANCE:
        return source_floor, standing_height
    reference = min(_list_reference_heights(target), key=lambda height: abs(height - standing_height))
    low, high = sorted((source_offset, 0.0))
    return source_floor, reference + float(np.clip(standing_height - reference, low, high))


def get_sole_heights(pair: AlignedPair) -> tuple[FloatArray, FloatArray]:
    """Return the (samples, 2) heights of the source's and of the target's soles, each in its own body sizes."""
    assert pair.source.contacts and pair.target.contacts
    return (
        pair.resample_to_target(pair.source.contacts.heights[:, :2]),
        pair.target.contacts.heights[pair.shared_interval.indices, :2],
    )


def compute_expected_sole_levels(pair: AlignedPair) -> FloatArray:
    """Return the (samples, 2) heights above the target's floor that the source implies for the target's soles.

    If only the target has a ground, that ground replaces the ledges that the source appears to stand on.
    """
    levels: FloatArray = (get_sole_heights(pair)[0].astype(float) - pair.source.floor_height) * pair.scale
    return np.zeros_like(levels) if pair.target.ground and not pair.source.ground else levels


def measure_sole_gaps(pair: AlignedPair) -> FloatArray:
    """Return the (samples, 2) heights of the target's soles above the surfaces that the source's soles are on.

    On other proportions a ledge may have been scaled with the root, or not at all, so its height has a range.
    """
    ledge_heights = compute_expected_sole_levels(pair)
    if not pair.rigs.has_same_proportions:
        unscaled_ratio = pair.source.joint_motion.body_size_cm / pair.target.joint_motion.body_size_cm / pair.scale
        ledge_heights = ledge_heights * max(MAX_ROOT_SCALE_RATIO, unscaled_ratio)
    heights = get_sole_heights(pair)[1] - estimate_floor_heights(pair)[1]
    # A foot nearer to the floor than the source's is not an error.
    gaps: FloatArray = heights - np.clip(heights, np.minimum(ledge_heights, 0), np.maximum(ledge_heights, 0))
    return gaps


def _list_reference_heights(analysis: ClipAnalysis) -> list[float]:
    """Return the heights at which a file puts its floor, in body sizes: 0, and the soles of the rest pose."""
    ankles = [analysis.rig.bones[role] for role in ("left_foot", "right_foot") if role in analysis.rig.bones]
    if not ankles or analysis.anatomy.bind is None:
        return [0.0]
    positions = analysis.clip.skeleton.get_rest_transforms()[1][ankles]
    heights = rot.rotate_vectors(get_y_up_rotation(analysis.up_axis), positions)[:, 1]
    rest_height = float(heights.min()) / analysis.joint_motion.body_size - ANKLE_HEIGHT
    return [0.0] if abs(rest_height) < MAX_ANKLE_HEIGHT_ERROR else [0.0, rest_height]
