"""Rotates a tilted body upright."""

from collections.abc import Sequence

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.fixes.target import FixTarget
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import compute_blend_weights
from motion_judge.motion.filters import apply_mean_filter
from motion_judge.rig.joint_frames import UP

BLEND_S = 0.4
GROUND_TRACK_RADIUS_S = 0.5  # averages the feet over a stride


def level_body(analysis: ClipAnalysis, editable_rig: EditableRig, targets: Sequence[FixTarget]) -> EditableRig:
    """Return a rig that is rotated by its mean tilt over each target.

    The pivot is the feet's first position on attempt 0, for a tilted world; their track on attempt 1; and the hips on
    attempt 2, for an offset on the root's rotation.
    """
    body_up, joint_motion, editable_rig = analysis.body_up, analysis.joint_motion, editable_rig.copy()
    if body_up is None:
        return editable_rig
    feet = [
        editable_rig.joint_bones[joint]
        for joint, role in enumerate(joint_motion.roles)
        if role.endswith(("foot", "toes"))
    ]
    for target in targets if feet else ():
        directions = body_up.directions[target.interval.indices][body_up.is_on_feet[target.interval.indices]]
        if not len(directions):
            continue
        samples, weights = compute_blend_weights(
            target.interval, joint_motion.count_samples(BLEND_S), len(editable_rig)
        )
        tilt = rot.quat_to_rotvec(rot.arc_to_quat(directions.mean(axis=0), UP))
        deltas = rot.rotvec_to_quat(np.outer(weights, tilt).astype(float))
        foot_centers = editable_rig.get_world_transforms(samples, feet)[1].mean(axis=1)
        track = apply_mean_filter(foot_centers, joint_motion.count_samples(GROUND_TRACK_RADIUS_S))
        roots = editable_rig.positions[samples, 0]
        pivots = (track[0], track, roots)[target.attempt]
        editable_rig.positions[samples, 0] = pivots + rot.rotate_vectors(deltas, roots - pivots)
        editable_rig.rotate_bone(samples, 0, deltas)
    return editable_rig
