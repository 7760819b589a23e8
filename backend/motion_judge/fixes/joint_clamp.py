"""Returns any joint to its range sample by sample: it limits a strained pose, and interpolates across a flipped one."""

from dataclasses import dataclass

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import compute_blend_weights, interpolate_gap
from motion_judge.motion.filters import apply_mean_filter
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.joint_angles import JOINT_INDEX, JOINTS, compose_joint_rotation, decompose_joint_rotation
from motion_judge.rig.joint_frames import UP
from motion_judge.rig.joint_ranges import MEDIAN_RANGES, PEAK_RANGES, compute_excess

MARGIN_S = 0.2  # on each side of a violation, in which the joint enters it; and the duration of the blend beyond that
MIN_FLIP_DEGREES = 35.0  # past the range; such a pose is a tracking or solver error, and says nothing of the true one
MIN_HINGE_BEND_SINE = 0.15  # a straighter limb has no reliable plane of bending
HINGE_SMOOTHING_RADIUS_S = 0.1
_CLAMP_RANGES = (MEDIAN_RANGES + PEAK_RANGES) / 2
_END_KINDS = ("hand", "foot", "toes", "head")


@dataclass(frozen=True)
class JointEditor:
    """Reads and edits `editable_rig`, in place, in the anatomical angles of `joint_angles`."""

    analysis: ClipAnalysis
    editable_rig: EditableRig
    original_rig: EditableRig  # in the pose that `analysis` measured

    def get_frames(self, role: str, samples: slice = slice(None)) -> FloatArray:
        """Return the (samples, 4) world rotations of `role` on the axes that `Anatomy` uses."""
        bind, bones = self.analysis.anatomy.bind, [self._get_bone(role)]
        if bind:
            offsets = rot.get_relative_quats(bind.rotations[self.analysis.rig.bones[role]], bind.frames[role])
        else:
            joint_motion = self.analysis.joint_motion
            offsets = rot.get_relative_quats(
                self.original_rig.get_world_transforms(samples, bones)[0][:, 0],
                joint_motion.rotations[samples, joint_motion.get_joint_index(role)].astype(float),
            )
        world_rotations = self.editable_rig.get_world_transforms(samples, bones)[0][:, 0]
        return rot.multiply_quats(world_rotations, offsets.astype(float))

    def get_angles(self, role: str, samples: slice) -> FloatArray:
        """Return the (samples, 3) degrees of the joint `role`."""
        definition = JOINTS[JOINT_INDEX[role]]
        local = rot.get_relative_quats(self.get_frames(definition.parent, samples), self.get_frames(role, samples))
        return decompose_joint_rotation(definition, local)

    def clamp_joint(self, role: str, interval: Interval) -> None:
        """Bring the joint `role` into its range over `interval`, and blend the correction out around it."""
        definition, sample_count = JOINTS[JOINT_INDEX[role]], len(self.editable_rig)
        margin = self.analysis.joint_motion.count_samples(MARGIN_S)
        samples, weights = compute_blend_weights(interval.expand_bounds(margin, sample_count), margin, sample_count)
        if definition.kind.startswith("lower"):
            self._align_hinge(role, samples, weights)
        angles = self.get_angles(role, samples)
        clamped = angles - compute_excess(angles, _CLAMP_RANGES[JOINT_INDEX[role]])
        is_flipped = np.abs(compute_excess(angles, PEAK_RANGES[JOINT_INDEX[role]])) > MIN_FLIP_DEGREES
        for run in find_runs((clamped != angles).any(axis=1), max_gap=margin):
            axes = is_flipped[run.indices].any(axis=0)
            axes |= axes.any() and definition.kind in _END_KINDS  # its other angles are as unreliable
            gap = run.expand_bounds(margin, len(angles))
            clamped[gap.indices, axes] = interpolate_gap(clamped[:, axes], gap, 0)
        frames = rot.multiply_quats(
            self.get_frames(definition.parent, samples), compose_joint_rotation(definition, clamped)
        )
        rotvecs = rot.quat_to_rotvec(rot.multiply_quats(frames, rot.invert_quats(self.get_frames(role, samples))))
        self.editable_rig.rotate_bone(samples, self._get_bone(role), rot.rotvec_to_quat(rotvecs * weights[:, None]))

    def _align_hinge(self, role: str, samples: slice, weights: FloatArray) -> None:
        """Twist the thigh or upper arm, within its range, so that `role` bends about its hinge. No joint moves."""
        upper = JOINTS[JOINT_INDEX[role]].parent
        if JOINTS[JOINT_INDEX[upper]].parent not in self.analysis.joint_motion.roles:
            return
        upper_frames = self.get_frames(upper, samples)
        directions = rot.rotate_vectors(rot.get_relative_quats(upper_frames, self.get_frames(role, samples)), UP)
        radius = self.analysis.joint_motion.count_samples(HINGE_SMOOTHING_RADIUS_S)
        lateral, _, flexed = apply_mean_filter(directions, radius).T * (1 if role.endswith("leg") else -1)
        side_sign, twists = 1 if role.startswith("left") else -1, self.get_angles(upper, samples)[:, 1]
        aligned = twists + side_sign * np.degrees(np.arctan2(lateral, flexed + MIN_HINGE_BEND_SINE))
        aligned = np.clip((aligned + 180) % 360 - 180, *_CLAMP_RANGES[JOINT_INDEX[upper], 1])
        radians = np.radians(apply_mean_filter(aligned - twists, radius)) * side_sign * weights
        rotvecs = rot.rotate_vectors(upper_frames, UP) * radians[:, None]
        self.editable_rig.rotate_bone(samples, self._get_bone(upper), rot.rotvec_to_quat(rotvecs))
        self.editable_rig.rotate_bone(samples, self._get_bone(role), rot.rotvec_to_quat(-rotvecs))

    def _get_bone(self, role: str) -> int:
        return self.editable_rig.joint_bones[self.analysis.joint_motion.get_joint_index(role)]
