"""The part of `joint_limit` for bones without a role: fingers, and the links between two mapped joints."""

from collections.abc import Iterator, Sequence

import numpy as np

from motion_judge.analysis.deformation import get_bone_chain
from motion_judge.checks.context import CheckContext, Detection, Thresholds, conjugate_verb
from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.fingers import find_hand
from motion_judge.rig.roles import SIDES

# Degrees: one finger joint, and all the joints of a finger together, bent backwards; one joint rotated off its hinge.
MAX_JOINT_EXTENSION, MAX_FINGER_EXTENSION, MAX_FINGER_DEVIATION = 50.0, 55.0, 65.0
FINGER_WEIGHT = 0.6  # a finger is less visible than a limb
MAX_TORSO_LINK_ANGLE = 55.0  # degrees for one bone of the spine or the neck
MAX_LIMB_LINK_ANGLE = 125.0  # degrees for a twist bone, which may carry all the twist of its segment
MIN_DURATION_S = 0.1


def detect_finger_violations(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each interval in which fingers of one hand bend backwards or sideways. The clip needs a bind pose."""
    anatomy, bones = context.analysis.anatomy, context.analysis.rig.bones
    assert anatomy.bind
    for side in SIDES:
        role = f"{side}_hand"
        hand = role in bones and find_hand(
            anatomy.clip.skeleton, anatomy.bind, side, bones[role], bones[f"{side}_lower_arm"]
        )
        if not hand or not hand.fingers:
            continue
        finger_bones = [bone for finger in hand.fingers for bone in finger]
        starts = np.cumsum([0, *map(len, hand.fingers[:-1])])
        rotvecs = np.degrees(rot.quat_to_rotvec(anatomy.compute_bind_deltas(finger_bones)))
        flexions = rotvecs @ hand.flexion_axis
        deviations = rot.compute_norm(rotvecs - flexions[..., None] * hand.flexion_axis)
        joint_excesses = np.maximum(-flexions - MAX_JOINT_EXTENSION, deviations - MAX_FINGER_DEVIATION)
        extensions = -np.add.reduceat(flexions, starts, axis=1)
        excesses = np.maximum(np.maximum.reduceat(joint_excesses, starts, axis=1), extensions - MAX_FINGER_EXTENSION)
        first_bones = [finger[0] for finger in hand.fingers]
        yield from _report_runs(context, thresholds, role, first_bones, excesses, FINGER_WEIGHT, "bend")


def detect_link_violations(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each interval in which an unmapped bone between two joints is rotated too far from the bind pose."""
    anatomy, bones, joint_motion = context.analysis.anatomy, context.analysis.rig.bones, context.joint_motion
    skeleton = anatomy.clip.skeleton
    for role, parent in zip(joint_motion.roles[1:], joint_motion.parents[1:], strict=True):
        chain = get_bone_chain(skeleton.parents, bones[role], bones[joint_motion.roles[parent]])[1:]
        if links := [bone for bone in chain if skeleton.deform_mask is None or skeleton.deform_mask[bone]]:
            limit = MAX_LIMB_LINK_ANGLE if role.startswith(SIDES) else MAX_TORSO_LINK_ANGLE
            excesses = np.degrees(rot.compute_angle(rot.IDENTITY, anatomy.compute_bind_deltas(links))) - limit
            yield from _report_runs(context, thresholds, role, links, excesses, 1.0, "rotate")


def _report_runs(
    context: CheckContext,
    thresholds: Thresholds,
    role: str,
    bones: Sequence[int],
    excesses: FloatArray,
    weight: float,
    verb: str,
) -> Iterator[Detection]:
    """Yield a detection at the joint `role` for each run of the (poses, bones) `excesses`, in degrees."""
    anatomy, joint_motion = context.analysis.anatomy, context.joint_motion
    min_length = min(joint_motion.count_samples(MIN_DURATION_S) // anatomy.stride, len(excesses))
    for run in find_runs(weight * excesses.max(axis=1) > thresholds.warning / 2, min_length, max_gap=3 * min_length):
        peaks = excesses[run.indices].max(axis=0)
        order = tuple(int(index) for index in np.argsort(-peaks) if peaks[index] > peaks.max() / 2)
        names, degrees = tuple(anatomy.clip.skeleton.names[bones[index]] for index in order), float(peaks.max())
        message = f"{', '.join(names)} {conjugate_verb(verb, order)} {degrees:.0f}° past the anatomical range"
        interval, joints = anatomy.to_sample_interval(run, len(joint_motion)), (joint_motion.get_joint_index(role),)
        peak_index = run.find_peak(excesses[run.indices].max(axis=1)) * anatomy.stride
        yield Detection(interval, joints, weight * degrees, degrees, "°", message, bones=names, peak_index=peak_index)
