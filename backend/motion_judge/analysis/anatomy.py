"""A humanoid's joint angles, against its bind pose wherever that is usable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.motion.intervals import Interval
from motion_judge.motion.kinematics import local_to_world
from motion_judge.motion.statistics import compute_median, reduce_last_axis
from motion_judge.rig.bind_frames import BindPose, find_bind_pose
from motion_judge.rig.joint_angles import JOINT_INDEX, JOINTS, compute_joint_angles, get_joint_mask
from motion_judge.rig.joint_frames import find_nearest_mapped_role
from motion_judge.rig.joint_motion import JointMotion
from motion_judge.rig.joint_ranges import MEDIAN_RANGES, PEAK_RANGES, compute_excess
from motion_judge.rig.roles import LIMB_BY_ROLE, ROLES, SIDES
from motion_judge.rig.up_axis import get_y_up_rotation

# A file without a mesh may have any rest pose. It is meaningless if this many limbs are far from it throughout,
# although the motion by itself is plausible. One or two such limbs are a fault.
MIN_LIMBS_OFF_MEANINGLESS_POSE = 4
FAR_FROM_RANGE_DEGREES = 20.0
MIN_SPLAY_DEGREES = 5.0  # of the bind pose's legs; with less, it does not matter whether the soles roll with them


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Poses at about 30 fps: one for every `stride` samples of the joint motion."""

    stride: int
    frames: FloatArray  # (poses, roles, 4) world rotations on the common axes, Y up
    angles: FloatArray  # (poses, JOINTS, 3) degrees; zero for a joint that the rig lacks
    joint_mask: BoolArray  # (JOINTS,) which joints the rig has
    bind: BindPose | None  # None where the frames come from the motion, which hides a constant rotation
    clip: Clip  # the source's bones at the same poses

    @cached_property
    def median_angles(self) -> FloatArray:
        """The (JOINTS, 3) median of `angles`. A twist is taken around the circle, since it may straddle 180."""
        angles = self.angles[get_subsample_slice(len(self.angles))]
        twists, medians = np.radians(angles[..., 1]), compute_median(angles)
        centers = np.degrees(np.arctan2(np.sin(twists).sum(axis=0), np.cos(twists).sum(axis=0)))
        middle = np.argsort((angles[..., 1] - centers + 180) % 360, axis=0)[len(angles) // 2]
        medians[:, 1] = angles[middle, np.arange(len(JOINTS)), 1]
        return medians

    def to_sample_interval(self, poses: Interval, sample_count: int) -> Interval:
        """Return the samples that the interval `poses` covers, in a joint motion of `sample_count` samples."""
        return Interval(poses.start * self.stride, min((poses.end + 1) * self.stride, sample_count) - 1)

    def compute_bind_deltas(self, bones: Sequence[int]) -> FloatArray:
        """Return (poses, bones, 4): each bone's rotation from the bind pose against its parent, in bind space."""
        assert self.bind
        clip, bind_rotations = self.clip, self.bind.rotations
        parents = [clip.skeleton.parents[bone] for bone in bones]
        posed = rot.multiply_quats(bind_rotations[parents], clip.rotations[:, list(bones)])
        return rot.multiply_quats(posed, rot.invert_quats(bind_rotations[list(bones)]))


def measure_anatomy(clip: Clip, bones: Mapping[str, int], up_axis: str, joint_motion: JointMotion) -> Anatomy:
    """Return the anatomy of a humanoid. The last `len(joint_motion)` samples of `clip` are those of `joint_motion`."""
    canonical, stride = joint_motion.canonical, joint_motion.difference_stride
    assert canonical
    poses = slice(len(clip) - len(joint_motion), None, stride)
    clip = replace(clip, rotations=clip.rotations[poses], positions=clip.positions[poses], scales={})
    joint_mask = get_joint_mask(canonical.role_mask)

    def create_anatomy(frames: FloatArray, bind: BindPose | None) -> Anatomy:
        (angles,) = map_chunks(lambda chunk: (compute_joint_angles(frames[chunk]),), len(frames))
        return Anatomy(stride, frames, angles * joint_mask[:, None], joint_mask, bind, clip)

    bind = find_bind_pose(clip.skeleton, bones) if clip.has_twist else None
    if bind is None:
        return create_anatomy(canonical.rotations[::stride], None)
    anatomy = create_anatomy(_compute_bind_frames(clip, bones, canonical.role_mask, bind, up_axis), bind)
    # Joint positions do not show whether the soles of splayed legs are rolled or flat, so both ankles decide that.
    ankle_roll = min(anatomy.median_angles[JOINT_INDEX[f"{side}_foot"], 2] for side in SIDES)
    if ankle_roll > bind.measure_sole_roll() / 2 > MIN_SPLAY_DEGREES / 2:
        bind = bind.level_soles()
        anatomy = create_anatomy(_compute_bind_frames(clip, bones, canonical.role_mask, bind, up_axis), bind)
    if clip.skeleton.bind_pose or _count_limbs_out_of_range(anatomy, MEDIAN_RANGES) < MIN_LIMBS_OFF_MEANINGLESS_POSE:
        return anatomy
    from_motion = create_anatomy(canonical.rotations[::stride], None)
    return anatomy if _count_limbs_out_of_range(from_motion, PEAK_RANGES) else from_motion


def _compute_bind_frames(
    clip: Clip, bones: Mapping[str, int], role_mask: BoolArray, bind: BindPose, up_axis: str
) -> FloatArray:
    """Return (poses, roles, 4) world rotations on the common axes. A missing role follows its parent."""
    roles = [ROLES[max(find_nearest_mapped_role(role, role_mask), 0)] for role in range(len(ROLES))]
    role_bones = [bones[role] for role in roles]
    offsets = rot.get_relative_quats(bind.rotations[role_bones], np.stack([bind.frames[role] for role in roles]))

    def compute_chunk(chunk: slice) -> tuple[FloatArray, ...]:
        rotations = local_to_world(clip.skeleton.parents, clip.rotations[chunk], clip.positions[chunk], role_bones)[0]
        return (rot.multiply_quats(get_y_up_rotation(up_axis), rot.multiply_quats(rotations, offsets)),)

    return map_chunks(compute_chunk, len(clip))[0]


def _count_limbs_out_of_range(anatomy: Anatomy, ranges: FloatArray) -> int:
    excess = compute_median(reduce_last_axis(np.maximum, np.abs(compute_excess(anatomy.angles, ranges))))
    return len({LIMB_BY_ROLE[JOINTS[index].role] for index in np.flatnonzero(excess > FAR_FROM_RANGE_DEGREES)})
