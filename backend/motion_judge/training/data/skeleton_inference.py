"""Infers the trunk, the animated joints, the limbs and the feet of an arbitrary skeleton from its clips."""

import re
from collections.abc import Sequence

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import differentiate
from motion_judge.rig.creature import Creature, CreatureJoint, get_rest_pose
from motion_judge.rig.joint_motion import JointMotion
from motion_judge.rig.mapping.name_parser import parse_bone_names
from motion_judge.rig.up_axis import detect_up_axis

MAX_JOINTS = 64  # those with the largest range are kept, since a flow's size is quadratic in the joint count
_MIN_JOINT_RANGE_RADIANS = np.radians(0.5)
_HIGH_FREQUENCY_GAIN = 30.0  # scales the high-frequency detail of 60 fps mocap to its frame-to-frame differences
_MAX_FOOT_HEIGHT = 0.12  # body sizes above the lowest joint; a foot is below this in a third of the frames


def infer_anatomy(clips: Sequence[ClipAnalysis]) -> Creature:
    """Return the `Creature` for `clips`, which must all have the same bones."""
    first_analysis, joint_motions = clips[0], [analysis.joint_motion for analysis in clips]
    parents = first_analysis.joint_motion.parents
    rest_rotations, rest_positions = get_rest_pose(
        first_analysis.clip,
        first_analysis.joint_motion.bone_names,
        first_analysis.settings.up or detect_up_axis([first_analysis.clip], {}),
    )
    delta_rotations = rot.multiply_quats(
        np.concatenate([joint_motion.rotations for joint_motion in joint_motions]), rot.invert_quats(rest_rotations)
    )
    local_rotations = rot.get_relative_quats(delta_rotations[:, list(parents)], delta_rotations)
    angle_ranges = np.percentile(
        rot.compute_angle(_compute_mean_rotations(local_rotations), local_rotations), 95, axis=0
    ) * (np.array(parents) >= 0)
    moving_mask = (angle_ranges > _MIN_JOINT_RANGE_RADIANS) & (angle_ranges >= np.sort(angle_ranges)[-MAX_JOINTS:][0])
    is_ancestor = np.eye(len(parents), dtype=bool)  # [a, b]: a is b or an ancestor of b
    for joint, parent in enumerate(parents):
        if parent >= 0:
            is_ancestor[:, joint] |= is_ancestor[:, parent]
    moving_descendant_counts = (is_ancestor & moving_mask).sum(axis=1) - moving_mask
    if moving_descendant_counts.max() < 2:
        raise JudgeError("Fewer than two joints of this rig move, so it cannot be modelled. Add animated clips.")
    trunk = int(np.flatnonzero(moving_descendant_counts == moving_descendant_counts.max())[-1])
    moving_mask &= is_ancestor[trunk] & (np.arange(len(parents)) != trunk)
    branches = _find_branches(parents, is_ancestor, moving_mask, trunk)
    feet = _find_feet(joint_motions, branches)
    limbs = _assign_limbs(first_analysis.joint_motion, branches, feet, is_ancestor)
    kept_joints = sorted({trunk, *np.flatnonzero(moving_mask).tolist(), *feet.values()})
    body_size = float(np.median([joint_motion.body_size for joint_motion in joint_motions]))
    joints = []
    for index, joint in enumerate(kept_joints):
        parent = max(
            (candidate for candidate in range(index) if is_ancestor[kept_joints[candidate], joint]), default=-1
        )
        mean_rotation = _compute_mean_rotations(
            rot.get_relative_quats(delta_rotations[:, [kept_joints[max(parent, 0)]]], delta_rotations[:, [joint]])
        )[0]
        joints.append(
            CreatureJoint(
                bone=first_analysis.joint_motion.bone_names[joint],
                parent=parent,
                limb=limbs[joint] if index else "root",
                rest=((rest_positions[joint] - rest_positions[trunk]).astype(np.float64) / body_size).round(4).tolist(),
                centre=mean_rotation.astype(np.float64).round(6).tolist(),
                foot=joint in feet.values(),
            )
        )
    return Creature(
        joints=joints,
        emphasis=_HIGH_FREQUENCY_GAIN
        * (np.median([joint_motion.difference_stride for joint_motion in joint_motions]) >= 2),
    )


def _compute_mean_rotations(quats: FloatArray) -> FloatArray:
    """Return the (joints, 4) sign-independent mean of (samples, joints, 4) `quats`.

    `rot.compute_mean_rotation` sums in another order, which changes a stored float32 `centre` by up to 1e-6.
    """
    mean: FloatArray = np.linalg.eigh(np.einsum("sja,sjb->jab", quats, quats))[1][..., -1]
    return mean


def _find_branches(
    parents: Sequence[int], is_ancestor: BoolArray, moving_mask: BoolArray, trunk: int
) -> dict[int, list[int]]:
    """Map the first joint of each leg, neck, tail or wing to all of its joints.

    A branch is a subtree that does not fork into two chains of 3 or more moving joints.
    """
    depth = np.zeros(len(parents), int)  # number of moving joints in the longest chain from each joint
    for joint in reversed(range(len(parents))):
        depth[joint] += moving_mask[joint]
        if parents[joint] >= 0:
            depth[parents[joint]] = max(depth[parents[joint]], depth[joint])
    long_chain_parents = [
        parent for parent, joint_depth in zip(parents, depth, strict=True) if parent >= 0 and joint_depth >= 3
    ]
    fork_mask = np.bincount(long_chain_parents, minlength=len(parents)) >= 2
    fork_mask[trunk] = True
    spine_mask = np.asarray((is_ancestor & fork_mask).any(axis=1))
    starts = [
        joint
        for joint, parent in enumerate(parents)
        if is_ancestor[trunk, joint] and not spine_mask[joint] and spine_mask[parent] and depth[joint]
    ]
    return {start: np.flatnonzero(is_ancestor[start]).tolist() for start in starts}


def _find_feet(joint_motions: Sequence[JointMotion], branches: dict[int, list[int]]) -> dict[int, int]:
    """Map the first joint of each branch that reaches the ground to its foot, the low joint with the least speed.

    A joint that is much faster than the other feet, such as a dragging tail, is excluded.
    """
    branch_joints = [joint for joints in branches.values() for joint in joints]
    if not branch_joints:
        return {}
    heights = np.concatenate([joint_motion.positions[..., 1] for joint_motion in joint_motions])
    is_low = (
        np.percentile(heights - heights[:, branch_joints].min(axis=1, keepdims=True), 33, axis=0) < _MAX_FOOT_HEIGHT
    )
    speeds = np.concatenate(
        [
            rot.compute_norm(differentiate(motion.positions[..., ::2], motion.fps, motion.difference_stride))
            for motion in joint_motions
        ]
    )
    frame_speeds = np.median(speeds, axis=1)
    stance_speeds = np.percentile(speeds[frame_speeds >= np.median(frame_speeds)], 15, axis=0)
    low_joints = {start: [joint for joint in joints if is_low[joint]] for start, joints in branches.items()}
    feet = {start: min(joints, key=stance_speeds.__getitem__) for start, joints in low_joints.items() if joints}
    median_stance_speed = np.median(stance_speeds[list(feet.values())]) if feet else 0
    return {start: foot for start, foot in feet.items() if stance_speeds[foot] < 3 * median_stance_speed + 0.1}


def _assign_limbs(
    joint_motion: JointMotion, branches: dict[int, list[int]], feet: dict[int, int], is_ancestor: BoolArray
) -> list[str]:
    """Return the limb name of each joint, for the heat map.

    Sides are parsed from bone names. The legs nearest to the trunk are labelled as legs, and other sided branches as
    arms.
    """
    labels, depths = parse_bone_names(joint_motion.bone_names), is_ancestor.sum(axis=0)
    hind_leg_depth = min((depths[start] for start in feet), default=0)
    limbs = ["torso"] * len(joint_motion.bone_names)
    for start, joints in branches.items():
        names = " ".join(joint_motion.bone_names[joint] for joint in joints)
        if side := labels[start].side:
            limb = f"{side}_{'leg' if start in feet and depths[start] <= hind_leg_depth + 1 else 'arm'}"
        else:
            limb = "head" if re.search("head|neck|jaw", names, re.IGNORECASE) else "torso"
        for joint in joints:
            limbs[joint] = limb
    return limbs
