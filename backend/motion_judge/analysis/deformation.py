"""How far a humanoid's joints are from their bind offsets, and how its bones are scaled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.rig.joint_motion import JointMotion

MIN_REFERENCE_LENGTH = 0.25  # body sizes; a short bone is judged as if it were this long
MAX_RIGID_ERROR = 1e-3  # body sizes, or relative scale, below which the skeleton is rigid
# A rest pose has the clip's proportions if this fraction of its bones is within this relative error of theirs.
MIN_MATCHING_FRACTION, MAX_MATCHING_ERROR = 0.7, 0.15
_MIN_SCALE = 1e-3  # keeps the logarithm of a collapsed bone finite
_RIGID_ROLES = ("lower_arm", "hand", "lower_leg", "foot", "toes")  # their distance to the parent joint is one bone


@dataclass(frozen=True, eq=False)
class Deformation:
    """Lengths are in body sizes, and the joints are those of the joint motion."""

    offsets: FloatArray  # (samples, joints, 3) of each joint from its bind offset, in its parent's frame
    log_scales: FloatArray  # (samples, joints, 3) along the bone's own axes
    reference_lengths: FloatArray  # (joints,) against which an offset is judged
    reference_offsets: FloatArray  # (bones, 3) the bind offset of each of the clip's bones


def measure_deformation(clip: Clip, bones: Mapping[str, int], joint_motion: JointMotion) -> Deformation | None:
    """Return None for a rigid skeleton. The last `len(joint_motion)` samples of `clip` are those of `joint_motion`.

    A constant scale of the whole character is no deformation.
    """
    skeleton, samples = clip.skeleton, slice(len(clip) - len(joint_motion), None)
    joint_bones = [bones[role] for role in joint_motion.roles]
    chains = [
        get_bone_chain(skeleton.parents, bone, joint_bones[parent]) if parent >= 0 else []
        for bone, parent in zip(joint_bones, joint_motion.parents, strict=True)
    ]
    chain_bones = sorted({bone for chain in chains for bone in chain})
    tolerance = MAX_RIGID_ERROR * joint_motion.body_size
    rest_offsets = skeleton.rest_positions
    is_rigid = all(
        np.abs(extremes - rest_offsets)[chain_bones].max(initial=0) < tolerance
        for extremes in (clip.positions.min(axis=0), clip.positions.max(axis=0))
    )
    if is_rigid and all(chains[1:]) and not clip.scales.keys() & set(joint_bones):
        return None
    subsample = get_subsample_slice(len(clip))
    references, scale = _get_reference_offsets(rest_offsets, np.median(clip.positions[subsample], axis=0), chain_bones)
    rest_joints = skeleton.get_rest_transforms()[1][joint_bones] / joint_motion.body_size
    offsets = np.zeros((len(joint_motion), len(joint_bones), 3), np.float32)
    lengths = np.zeros(len(joint_bones), np.float32)
    for joint, (chain, parent) in enumerate(zip(chains, joint_motion.parents, strict=True)):
        if chain:
            offsets[:, joint] = (clip.positions[samples, chain] - references[chain]).sum(
                axis=1
            ) / joint_motion.body_size
            lengths[joint] = rot.compute_norm(references[chain]).sum() / joint_motion.body_size
        elif parent >= 0:  # as an IK foot under the root: only the distance to the parent joint is known
            distances = rot.compute_norm(joint_motion.positions[:, joint] - joint_motion.positions[:, parent])
            rest_length = rot.compute_norm(rest_joints[joint] - rest_joints[parent])
            lengths[joint] = scale * rest_length if scale else np.median(distances)
            is_one_bone = joint_motion.roles[joint].endswith(_RIGID_ROLES)
            offsets[:, joint, 1] = np.maximum(distances - lengths[joint], -np.inf if is_one_bone else 0)
    log_scales = np.zeros_like(offsets)
    for joint, bone in enumerate(joint_bones):
        if bone in clip.scales:
            scales: FloatArray = clip.scales[bone][samples].clip(min=_MIN_SCALE)
            log_scales[:, joint] = np.log(scales)
    log_scales -= np.median(log_scales[get_subsample_slice(len(log_scales)), 0])
    return Deformation(
        offsets, log_scales, np.maximum(lengths, MIN_REFERENCE_LENGTH), references / joint_motion.body_size
    )


def get_bone_chain(parents: Sequence[int], bone: int, ancestor: int) -> list[int]:
    """Return the bones from `bone` up to, but without, `ancestor`. The list is empty if it is no ancestor."""
    chain = []
    while bone not in (ancestor, -1):
        chain.append(bone)
        bone = parents[bone]
    return chain if bone == ancestor else []


def _get_reference_offsets(
    rest_offsets: FloatArray, median_offsets: FloatArray, bones: list[int]
) -> tuple[FloatArray, float]:
    """Return the (bones, 3) offsets to judge against, and their scale from the rest pose.

    Where the rest pose has other proportions than the clip, they are the clip's medians and the scale is 0.
    """
    rest_lengths, median_lengths = rot.compute_norm(rest_offsets[bones]), rot.compute_norm(median_offsets[bones])
    has_length = median_lengths > MAX_RIGID_ERROR * median_lengths.max(initial=0)
    if not has_length.any() or not rest_lengths[has_length].any():
        return median_offsets, 0.0
    scale = 1 / max(float(np.median(rest_lengths[has_length] / median_lengths[has_length])), _MIN_SCALE)
    errors = rot.compute_norm(scale * rest_offsets[bones] - median_offsets[bones])[has_length]
    is_match = (errors < MAX_MATCHING_ERROR * median_lengths[has_length]).mean() >= MIN_MATCHING_FRACTION
    return (np.float32(scale) * rest_offsets, scale) if is_match else (median_offsets, 0.0)
