"""A source clip and its retarget, aligned in time, heading and scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.checks.context import Detection
from motion_judge.common.array_types import BoolArray, FloatArray, to_float32
from motion_judge.compare.rig_pair import RigPair, compute_bone_rotations, relate_rigs
from motion_judge.compare.segments import compute_leg_length
from motion_judge.compare.time_alignment import estimate_time_alignment
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.editing.paging import allocate_array, iterate_paged_chunks, page_out
from motion_judge.fixes.scored_clip import analyze_version
from motion_judge.motion import rotations as rot
from motion_judge.motion.intervals import Interval
from motion_judge.motion.resampling import interpolate_rotations, interpolate_vectors
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.joint_frames import LEFT, UP
from motion_judge.rig.roles import ROLE_INDEX
from motion_judge.schema.config import CheckName, Config
from motion_judge.schema.results import BoneOffset

MIN_CONTACT_WEIGHT = 0.7  # of the resampled mask; excludes samples at the boundary of a contact

_Scalar = TypeVar("_Scalar", bound=np.generic)


@dataclass(frozen=True)
class Difference:
    """A detection in the target's samples and joints, with its likely cause."""

    check: CheckName
    detection: Detection
    cause: str | None  # a key of causes.CAUSES, or None if the evidence supports none
    offsets: tuple[BoneOffset, ...] = ()  # the constant offsets that the detection consists of
    finger_bones: tuple[int, ...] = ()  # skeleton indices of the bones at fault, if they are fingers


class AlignedPair:
    """Two humanoid clips over their shared samples, in their scenes' spaces and without implied root motion.

    `target_motion` and `source_motion` are sampled at the target's samples in `shared_interval`. Lengths are in the
    target's body sizes, with the source scaled to the same leg length.
    """

    def __init__(self, source: ClipAnalysis, target: ClipAnalysis) -> None:
        source = _remove_ground(source) if source.ground and not target.ground else source
        self.source, self.target = source, target
        source_motion, target_motion = _compute_scene_motion(source), _compute_scene_motion(target)
        self.alignment = estimate_time_alignment(source_motion, target_motion)
        # (target samples,) fractional source index of each sample; may be out of range
        self.source_indices = (
            self.alignment.target_to_source_time(np.arange(len(target_motion)) / target_motion.fps) * source_motion.fps
        )
        shared_indices = np.flatnonzero((self.source_indices > -0.5) & (self.source_indices < len(source_motion) - 0.5))
        self.shared_interval = Interval(int(shared_indices[0]), int(shared_indices[-1]))
        self._shared_source_indices = np.clip(
            self.source_indices[self.shared_interval.indices], 0, len(source_motion) - 1
        )
        self.target_motion = target_motion.slice_samples(self.shared_interval.indices)
        hips = interpolate_rotations(source_motion.rotations[:, :1], self._shared_source_indices)
        left_axes = [
            rot.rotate_vectors(hip_rotations[:, 0], LEFT) for hip_rotations in (hips, self.target_motion.rotations)
        ]
        yaw = np.angle(np.vdot(*map(project_to_ground_plane, left_axes)))
        self._heading_rotation = rot.rotvec_to_quat(UP * np.float32(yaw))
        self.scale = compute_leg_length(target_motion) / compute_leg_length(source_motion)

        def align_chunk(sample_slice: slice) -> tuple[FloatArray, FloatArray]:
            world_rotations = rot.multiply_quats(
                self._heading_rotation,
                interpolate_rotations(source_motion.rotations, self._shared_source_indices[sample_slice]),
            )
            return world_rotations, self.to_target_space(
                interpolate_vectors(source_motion.positions, self._shared_source_indices[sample_slice])
            )

        rotations, positions = _map_role_chunks(align_chunk, len(self._shared_source_indices))
        self.source_motion = replace(source_motion, rotations=rotations, positions=positions, fps=target_motion.fps)

    def resample_to_target(self, values: FloatArray) -> FloatArray:
        """Interpolate `values` from the source's samples to the target's shared samples."""
        return interpolate_vectors(values, self._shared_source_indices)

    def extend_to_target(self, values: NDArray[_Scalar]) -> NDArray[_Scalar]:
        """Extend `values` from the shared samples to all of the target's, by repeating the first and the last."""
        indices = np.arange(len(self.source_indices)) - self.shared_interval.start
        return values[np.clip(indices, 0, len(values) - 1)]

    def to_target_space(self, vectors: FloatArray) -> FloatArray:
        """Rotate and scale (..., 3) source `vectors` to the target's heading and size."""
        return rot.rotate_vectors(self._heading_rotation, vectors) * np.float32(self.scale)

    def has_shared_roles(self, *roles: str) -> bool:
        """Return whether both rigs have all `roles`."""
        return self.target_motion.has_roles(*roles) and self.source_motion.has_roles(*roles)

    @cached_property
    def rigs(self) -> RigPair:
        """The relation between the two rigs."""
        return relate_rigs(self.source, self.target)

    def get_proportions_cause(self) -> str | None:
        """Return the cause `proportions`, or None if the rigs have the same."""
        return None if self.rigs.has_same_proportions else "proportions"

    def get_frames(self, role: str) -> tuple[FloatArray, FloatArray]:
        """Return the (samples, 4) world rotations of `role` on the common axes, in the source and in the target."""
        source_frames, target_frames = self._frames
        return source_frames[:, ROLE_INDEX[role]], target_frames[:, ROLE_INDEX[role]]

    @cached_property
    def _frames(self) -> tuple[FloatArray, FloatArray]:
        if not (self.source.clip.has_twist and self.target.clip.has_twist):
            return self.source_motion.rotations, self.target_motion.rotations

        def compute_chunk(chunk: slice) -> tuple[FloatArray, FloatArray]:
            indices, start = self._shared_source_indices[chunk], self.shared_interval.start
            first, last = int(indices.min()), int(indices.max()) + 2
            source_bones = compute_bone_rotations(self.source, slice(first, last + 1))
            source_frames = rot.multiply_quats(
                interpolate_rotations(source_bones, indices - first), self.rigs.source_axes
            )
            target_bones = compute_bone_rotations(
                self.target, slice(start + chunk.start, start + chunk.start + len(indices))
            )
            return (
                rot.multiply_quats(self._heading_rotation, source_frames),
                rot.multiply_quats(target_bones, self.rigs.target_axes),
            )

        source_frames, target_frames = _map_role_chunks(compute_chunk, len(self._shared_source_indices))
        return source_frames, target_frames

    @cached_property
    def contact_mask(self) -> BoolArray:
        """(samples, 2) true where the source's feet are in contact."""
        if self.source.contacts is None or self.source.ground_skip_reason:
            return np.zeros((len(self.target_motion), 2), bool)
        return self.resample_to_target(estimate_contacts(self.source).foot_mask.astype(np.float32)) > MIN_CONTACT_WEIGHT

    @cached_property
    def foot_velocities(self) -> tuple[FloatArray, FloatArray]:
        """(samples, 2, 3) foot velocities of the source and of the target, relative to the source's ground."""
        assert self.source.contacts and self.target.contacts
        speed = np.float32(self.alignment.speed)
        source_velocities = (
            self.to_target_space(self.resample_to_target(self.source.contacts.velocities[:, :2])) * speed
        )
        root_velocity = self.to_target_space(_get_root_velocity(self.source)) * speed
        if self.source.root_velocity is not None and self.target.root_velocity is not None:
            root_velocity = self.target.root_velocity  # both clips are in place, each with its own root velocity
        return source_velocities, self.target.contacts.velocities[
            self.shared_interval.indices, :2
        ] - _get_root_velocity(self.target) + root_velocity

    def create_detection(
        self, interval: Interval | None, roles: Sequence[str], magnitude: float, value: float, unit: str, message: str
    ) -> Detection:
        """Create a detection over `interval` of the shared samples, or over all of them if it is None."""
        target_interval = (
            Interval(self.shared_interval.start + interval.start, self.shared_interval.start + interval.end)
            if interval
            else self.shared_interval
        )
        joint_motion = self.target.joint_motion
        joints = tuple(joint_motion.get_joint_index(role) for role in roles if role in joint_motion.roles) or (0,)
        return Detection(target_interval, joints, float(magnitude), float(value), unit, message)

    def get_bone_name(self, role: str) -> str:
        """Return the target's bone name for `role`, or the role's name if the rig lacks it."""
        joint_motion = self.target.joint_motion
        return (
            joint_motion.bone_names[joint_motion.get_joint_index(role)]
            if role in joint_motion.roles
            else role.replace("_", " ")
        )


def project_to_ground_plane(vectors: FloatArray) -> np.ndarray:
    """Convert (..., 3) `vectors` to complex numbers z + ix, whose angle increases to the left."""
    projected: np.ndarray = vectors[..., 2] + 1j * vectors[..., 0].astype(np.float64)
    return projected


def _map_role_chunks(function: Callable[[slice], tuple[FloatArray, ...]], sample_count: int) -> list[FloatArray]:
    """Concatenate the (chunk, roles, n) results of `function`. Each role is contiguous, as checks read by role."""
    outputs: list[FloatArray] = []
    for chunk in iterate_paged_chunks(sample_count):
        results = function(chunk)
        outputs = outputs or [
            allocate_array((item.shape[1], sample_count, item.shape[2]), item.dtype).swapaxes(0, 1) for item in results
        ]
        for output, result in zip(outputs, results, strict=True):
            output[chunk] = result
    return outputs


def _get_root_velocity(analysis: ClipAnalysis) -> FloatArray:
    return np.zeros(3, np.float32) if analysis.root_velocity is None else analysis.root_velocity


def _remove_ground(analysis: ClipAnalysis) -> ClipAnalysis:
    """Return the analysis of the same clip over a flat floor, on which a target without a ground is measured."""
    settings = analysis.settings.model_dump(exclude_unset=True) | {"up": analysis.up_axis}
    return analyze_version(replace(analysis.clip, ground=(), overrides=settings), Config())


def _compute_scene_motion(analysis: ClipAnalysis) -> CanonicalMotion:
    """Return the motion as in the source file: without implied root motion, and with that of a moving ground."""
    joint_motion = analysis.joint_motion
    if analysis.root_velocity is not None and not analysis.ground:
        joint_motion = joint_motion.add_root_velocity(-analysis.root_velocity)
    canonical = joint_motion.canonical
    assert canonical
    if analysis.ground:
        canonical = replace(canonical, positions=canonical.positions + to_float32(analysis.ground.origins[:, None]))
    page_out(canonical)
    return canonical
