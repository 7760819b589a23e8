"""Two-bone inverse kinematics about a limb's hinge axis, with soft extension to avoid knee pops."""

from dataclasses import dataclass

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.motion import rotations as rot
from motion_judge.motion.blending import compute_blend_weights
from motion_judge.motion.filters import apply_maximum_filter, apply_mean_filter
from motion_judge.motion.intervals import Interval
from motion_judge.rig.joint_frames import LEFT
from motion_judge.rig.roles import SIDES

SOFT_IK_ANGLE = np.radians(28)  # a knee with a smaller bend resists further extension
HIP_DROP_S = 0.1  # filter radius; the hips start to drop three radii before a leg needs it
MIN_BEND_ANGLE = -2.6  # radians: a lower angle is a fully flexed limb that wrapped past pi


@dataclass(frozen=True, eq=False)
class TwoBoneChain:
    """An arm or a leg of an `EditableRig` over a slice of samples, in world space."""

    editable_rig: EditableRig
    sample_slice: slice
    bones: list[int]  # upper, lower and end
    joint_positions: FloatArray  # (samples, 3, 3) world positions of the three joints
    hinge_axis: FloatArray  # (samples, 3) world axis about which the lower bone bends

    @classmethod
    def from_rig(
        cls, analysis: ClipAnalysis, editable_rig: EditableRig, sample_slice: slice, side: str, kind: str = "leg"
    ) -> "TwoBoneChain":
        """Create the chain of one limb. `analysis` must match the pose of `editable_rig` up to a translation."""
        joint_motion = analysis.joint_motion
        roles = f"{side}_upper_{kind}", f"{side}_lower_{kind}", f"{side}_{'foot' if kind == 'leg' else 'hand'}"
        bones = [editable_rig.joint_bones[joint_motion.get_joint_index(role)] for role in roles]
        hinge = rot.rotate_vectors(
            joint_motion.rotations[sample_slice, joint_motion.get_joint_index(roles[0])],
            LEFT if kind == "leg" else -LEFT,
        )
        return cls(
            editable_rig,
            sample_slice,
            bones,
            editable_rig.get_world_transforms(sample_slice, bones)[1],
            rot.normalize_vectors(hinge.astype(float)),
        )

    @property
    def bend_angle(self) -> FloatArray:
        """(samples,) radians; negative where the limb is hyperextended."""
        upper, lower = self._project_bones_to_hinge_plane()
        angles: FloatArray = np.arctan2(rot.dot(np.cross(upper, lower), self.hinge_axis), rot.dot(upper, lower))
        return np.where(angles < MIN_BEND_ANGLE, angles + 2 * np.pi, angles)

    def bend_to_extension(self, bend: FloatArray) -> FloatArray:
        """Return the (samples,) distance from the limb's base to its end at `bend` radians."""
        constant_term, cosine_factor = self._compute_cosine_law_terms()
        return np.sqrt((constant_term + cosine_factor * np.cos(bend)).clip(min=0))

    def extension_to_bend(self, extension: FloatArray) -> FloatArray:
        """Return the (samples,) bend, in radians, at which the limb's end is `extension` from its base."""
        constant_term, cosine_factor = self._compute_cosine_law_terms()
        return np.arccos(np.clip((extension**2 - constant_term) / cosine_factor, -1, 1))

    def apply_pose(self, bend: FloatArray, target_vector: FloatArray | None) -> None:
        """Set the bend to `bend` radians, in place.

        If the (samples, 3) `target_vector` is given, also aim the limb along it and preserve the end's world rotation.
        """
        upper, lower, end = self.bones
        bend_rotation = rot.rotvec_to_quat(self.hinge_axis * (bend - self.bend_angle)[:, None])
        self.editable_rig.rotate_bone(self.sample_slice, lower, bend_rotation)
        if target_vector is not None:
            base, middle, tip = self.joint_positions.swapaxes(0, 1)
            aim_rotation = rot.arc_to_quat(
                middle - base + rot.rotate_vectors(bend_rotation, tip - middle), target_vector
            )
            self.editable_rig.rotate_bone(self.sample_slice, upper, aim_rotation)
            self.editable_rig.rotate_bone(
                self.sample_slice, end, rot.invert_quats(rot.multiply_quats(aim_rotation, bend_rotation))
            )

    def _project_bones_to_hinge_plane(self) -> FloatArray:
        bones = np.diff(self.joint_positions, axis=1).swapaxes(0, 1)
        projected: FloatArray = bones - self.hinge_axis * rot.dot(bones, self.hinge_axis)[..., None]
        return projected

    def _compute_cosine_law_terms(self) -> tuple[FloatArray, FloatArray]:
        """Return (a, b) such that `extension**2 == a + b * cos(bend)`."""
        upper, lower = rot.compute_norm(self._project_bones_to_hinge_plane())
        axial_offset = rot.dot(self.joint_positions[:, 2] - self.joint_positions[:, 0], self.hinge_axis)
        return upper**2 + lower**2 + axial_offset**2, np.maximum(2 * upper * lower, 1e-12)


def offset_hips_and_feet(
    analysis: ClipAnalysis,
    editable_rig: EditableRig,
    interval: Interval,
    hip_offsets: FloatArray,
    foot_offsets: FloatArray,
    contact_weights: FloatArray,
) -> None:
    """Translate the hips by (samples, 3) `hip_offsets` and the ankles by (samples, 2, 3) `foot_offsets`, in place.

    Only `interval` changes. Where a leg would overextend, the hips drop in proportion to the (samples, 2)
    `contact_weights`; otherwise the foot does not reach its target.
    """
    sample_slice, radius = interval.indices, analysis.joint_motion.count_samples(HIP_DROP_S)
    legs = [TwoBoneChain.from_rig(analysis, editable_rig, sample_slice, side) for side in SIDES]
    target_vectors = [
        leg.joint_positions[:, 2]
        - leg.joint_positions[:, 0]
        + foot_offsets[sample_slice, i]
        - hip_offsets[sample_slice]
        for i, leg in enumerate(legs)
    ]
    min_bends = [_get_min_bend(leg) for leg in legs]
    drop: FloatArray = np.zeros(interval.length)
    for leg, target_vector, min_bend, weights in zip(
        legs, target_vectors, min_bends, contact_weights[sample_slice].T, strict=True
    ):
        height = np.sqrt(
            np.maximum(
                leg.bend_to_extension(min_bend) ** 2 - rot.dot(target_vector[:, ::2], target_vector[:, ::2]), 0.25
            )
        )
        drop = np.maximum(drop, (-target_vector[:, 1] - height) * weights)
    drop = apply_mean_filter(apply_mean_filter(apply_maximum_filter(drop, radius), radius), radius)
    inner_interval = Interval(
        interval.start and interval.start + 2 * radius,
        interval.end - 2 * radius * (interval.end < len(editable_rig) - 1),
    )
    drop *= compute_blend_weights(inner_interval, 2 * radius, len(editable_rig))[1] if inner_interval.length > 0 else 0
    if analysis.seam and interval.length == len(editable_rig):
        drop += np.linspace(-0.5, 0.5, interval.length) * (drop[0] - drop[-1])
    for leg, target_vector in zip(legs, target_vectors, strict=True):
        target_vector[:, 1] += drop
        _reach_target(leg, target_vector)
    editable_rig.positions[sample_slice, 0] += hip_offsets[sample_slice]
    editable_rig.positions[sample_slice, 0, 1] -= drop


def offset_hand(
    analysis: ClipAnalysis, editable_rig: EditableRig, interval: Interval, side: str, offsets: FloatArray
) -> None:
    """Translate one wrist by (samples, 3) `offsets` during `interval`, in place and as far as the arm reaches."""
    arm = TwoBoneChain.from_rig(analysis, editable_rig, interval.indices, side, "arm")
    _reach_target(arm, arm.joint_positions[:, 2] - arm.joint_positions[:, 0] + offsets[interval.indices])


def _get_min_bend(chain: TwoBoneChain) -> FloatArray:
    min_bend: FloatArray = SOFT_IK_ANGLE * np.tanh(np.abs(chain.bend_angle) / SOFT_IK_ANGLE)
    return min_bend


def _reach_target(chain: TwoBoneChain, target_vector: FloatArray) -> None:
    original_bend = chain.bend_angle
    bend = np.maximum(chain.extension_to_bend(rot.compute_norm(target_vector)), _get_min_bend(chain))
    # A slightly hyperextended joint stays so until it has to bend, and then passes smoothly through zero.
    bend += (
        2
        * np.minimum(original_bend, 0)
        * np.exp(-(((bend - np.abs(original_bend)) / (0.1 + 2 * np.abs(original_bend))) ** 2))
    )
    chain.apply_pose(bend, target_vector)
