"""Detects a limb that is left in the bind pose while the body moves, and curves that Blender ignores."""

from collections.abc import Iterator

import numpy as np

from motion_judge.analysis.anatomy import Anatomy
from motion_judge.checks.context import Check, CheckContext, Detection, Thresholds
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_maximum_filter, apply_minimum_filter
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.motion.statistics import reduce_last_axis
from motion_judge.rig.joint_angles import JOINT_INDEX
from motion_judge.rig.joint_frames import UP
from motion_judge.rig.roles import ROLE_INDEX, SIDES

MIN_DURATION_S = 0.8  # or the whole of a shorter clip
MAX_STATIC_RANGE = 0.5  # degrees over that time; a performer who holds a pose sways more
MAX_BIND_DISTANCE = 3.0  # degrees
MIN_BODY_RANGE = 8.0  # degrees that some other joint covers meanwhile
MAX_STRAIGHT_ELBOW, MIN_SPREAD_ARM = 15.0, 35.0  # degrees of a T-pose or A-pose, whatever the bind pose is
# Magnitudes, on the scale of degrees by which a forgotten arm sticks out.
HANGING_LIMB_MAGNITUDE, MAX_MAGNITUDE = 22.0, 90.0
MIN_TRAVEL = 1.0  # body sizes from which a body needs both legs
_LIMB_ROLES = [[f"{side}_upper_{limb}", f"{side}_lower_{limb}"] for side in SIDES for limb in ("arm", "leg")]


def detect_unanimated_limbs(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield the ignored curves of the clip, and each run in which one limb holds the bind pose exactly."""
    joint_motion, clip = context.joint_motion, context.analysis.clip
    for cause in dict.fromkeys(clip.ignored_curves.values()):
        names = [name for name, own_cause in clip.ignored_curves.items() if own_cause == cause]
        listed = ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
        message = f"Blender ignores the keys of {listed}: {cause}"
        whole_clip = Interval(0, len(joint_motion) - 1)
        yield Detection(whole_clip, (0,), MAX_MAGNITUDE, len(names), "bones", message, bones=tuple(names))
    context.require_humanoid()
    anatomy = context.analysis.anatomy
    radius = max(min(joint_motion.count_samples(MIN_DURATION_S) // anatomy.stride, len(anatomy.angles)) // 2, 1)
    limbs = [roles for roles in _LIMB_ROLES if anatomy.joint_mask[[JOINT_INDEX[role] for role in roles]].all()]
    bones = [context.analysis.rig.bones[role] for roles in limbs for role in roles]
    spans = _compute_moving_ranges(rot.align_quat_signs(anatomy.clip.rotations.take(bones, axis=1)), radius)
    is_static = (
        np.degrees(2 * reduce_last_axis(np.maximum, spans.reshape(len(spans), len(limbs), 8))) < MAX_STATIC_RANGE
    )
    if not is_static.any():
        return
    ranges = reduce_last_axis(np.maximum, _compute_moving_ranges(anatomy.angles, radius))
    for roles, is_limb_static in zip(limbs, is_static.T, strict=True):
        # An upper-body layer leaves both legs alone, so a leg counts only against the other leg.
        other_leg = JOINT_INDEX[f"{'right' if roles[0].startswith('left') else 'left'}_upper_leg"]
        is_body_moving = (ranges.max(axis=1) if roles[0].endswith("arm") else ranges[:, other_leg]) > MIN_BODY_RANGE
        if not is_limb_static.any():
            continue
        magnitudes = _measure_bind_pose_holds(context, anatomy, roles) * is_limb_static
        for run in find_runs(magnitudes > 0):
            if is_body_moving[run.indices].mean() > 0.5:
                interval = anatomy.to_sample_interval(run.expand_bounds(radius, len(ranges)), len(joint_motion))
                joints, seconds = tuple(map(joint_motion.get_joint_index, roles)), interval.length / joint_motion.fps
                message = f"{context.format_bone_names(joints)} stay in the bind pose while the body moves"
                yield Detection(interval, joints, float(magnitudes[run.indices].max()), seconds, "s", message)


def _compute_moving_ranges(values: FloatArray, radius: int) -> FloatArray:
    return apply_maximum_filter(values, radius) - apply_minimum_filter(values, radius)


def _measure_bind_pose_holds(context: CheckContext, anatomy: Anatomy, roles: list[str]) -> FloatArray:
    """Return (poses,) magnitudes where the upper and lower bone `roles` are in the bind pose, and 0 elsewhere."""
    bones = [context.analysis.rig.bones[role] for role in roles]
    is_at_bind: BoolArray = np.zeros(len(anatomy.angles), bool)
    if anatomy.bind:
        distances = rot.compute_angle(rot.IDENTITY, anatomy.compute_bind_deltas(bones))
        is_at_bind = np.degrees(distances).max(axis=1) < MAX_BIND_DISTANCE
    if roles[0].endswith("leg"):
        travel = np.ptp(context.joint_motion.positions[:, 0, ::2], axis=0).max()
        return np.float32(MAX_MAGNITUDE if travel > MIN_TRAVEL else HANGING_LIMB_MAGNITUDE) * is_at_bind
    chest, upper, lower = (anatomy.frames[:, ROLE_INDEX[role]] for role in ("chest", *roles))
    lateral_sines: FloatArray = abs(rot.rotate_vectors(rot.get_relative_quats(chest, upper), UP)[:, 0])
    spread: FloatArray = np.degrees(np.arcsin(lateral_sines.clip(max=1)))
    bend = np.degrees(np.arccos(np.clip(rot.rotate_vectors(rot.get_relative_quats(upper, lower), UP)[:, 1], -1, 1)))
    is_spread = (spread > MIN_SPREAD_ARM) & (bend < MAX_STRAIGHT_ELBOW)
    return np.maximum(spread, np.float32(HANGING_LIMB_MAGNITUDE)) * (is_at_bind | is_spread)


UNANIMATED = Check(
    "unanimated",
    detect_unanimated_limbs,
    mocap=Thresholds(20, 30),
    game=Thresholds(20, 30),
    stylised=Thresholds(25, 60),
)
