"""Restores the path and the height of the root."""

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.compare.aligned_pair import AlignedPair, project_to_ground_plane
from motion_judge.compare.checks.runner import DifferenceCollector
from motion_judge.compare.floor_alignment import compute_expected_sole_levels, estimate_floor_heights, get_sole_heights
from motion_judge.compare.segments import compute_midpoint
from motion_judge.editing.editable_rig import EditableRig

MAX_ORIGIN_DISTANCE = 0.15  # body sizes; a path that was scaled about a point this near to the origin starts there
MAX_HEIGHT_VARIATION = 0.08  # body sizes; IK on other proportions varies the hips' height by less


def restore_root(differences: DifferenceCollector, editable_rig: EditableRig) -> EditableRig:
    """Return a copy of `editable_rig` with the source's path if that differs, and at the height of its contacts."""
    pair = differences.pair
    has_thighs = pair.has_shared_roles("left_upper_leg", "right_upper_leg")
    source_path, target_path = (
        (compute_midpoint(motion, "upper_leg") if has_thighs else motion.get_position("hips")).astype(float)
        for motion in (pair.source_motion, pair.target_motion)
    )
    offsets = np.zeros_like(source_path)
    causes = {difference.cause for _, difference in differences.detections}
    is_sliding = any(graded.check == "foot_skate" for graded, _ in differences.detections)
    # On the same proportions, feet slide only if the path differs, even where that is too short to be reported.
    is_path_faulty = differences.root_cause or (is_sliding and pair.rigs.has_same_proportions)
    if is_path_faulty and pair.target.settings.treadmill_speed is None:
        offsets[:, ::2] = (source_path - target_path + _estimate_placement(source_path, target_path))[:, ::2]
    if is_path_faulty or causes & {"hip_height", "hips_dropped"}:
        height_offsets = (source_path - target_path)[:, 1]
        if "hips_dropped" in causes or np.ptp(height_offsets) > MAX_HEIGHT_VARIATION:
            offsets[:, 1] = height_offsets
        if causes & {"hip_height", "hips_dropped"} or offsets[:, 1].any():
            offsets[:, 1] -= _measure_standing_gap(pair, offsets[:, 1])
    repaired = editable_rig.copy()
    repaired.positions[:, 0] += pair.extend_to_target(offsets)
    return repaired


def _estimate_placement(source_path: FloatArray, target_path: FloatArray) -> FloatArray:
    """Return the (3,) translation that the user gave the target: none, or the one that keeps its first position."""
    source, target = project_to_ground_plane(source_path), project_to_ground_plane(target_path)
    scale, intercept = np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), target, rcond=None)[0]
    if abs(intercept) < MAX_ORIGIN_DISTANCE * max(abs(scale), 1):
        return np.zeros(3)
    placement: FloatArray = target_path[0] - source_path[0]
    return placement


def _measure_standing_gap(pair: AlignedPair, height_offsets: FloatArray) -> float:
    """Return the typical height of the target's soles, raised by `height_offsets`, above the source's contacts."""
    if not (pair.source.contacts and pair.target.contacts and pair.contact_mask.any()):
        return 0.0
    levels = get_sole_heights(pair)[1] + height_offsets[:, None] - estimate_floor_heights(pair)[1]
    gaps = levels - compute_expected_sole_levels(pair)
    return float(np.median(gaps[pair.contact_mask]))
