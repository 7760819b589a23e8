"""Applies new poses to a rig, for both style transfer and generation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.editing.contact_solver import UnmetConstraint
from motion_judge.editing.correction import Correction, compute_correction
from motion_judge.editing.editable_rig import EditableRig
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import world_to_local
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.roles import ROLE_INDEX, SIDES
from motion_judge.style.trajectory import Trajectory

SWING_CLEARANCE = 0.025  # minimum foot height at mid-swing, in body sizes
_SPLINE_RADIUS = 32  # frames; the influence of a knot on a cubic spline falls below 1e-16 within this distance


@dataclass(frozen=True, eq=False)
class StyledMotion:
    """The result of a transfer or a generation, on the user's skeleton.

    `correction` is relative to the content clip. For generated motion it is relative to the rig's pose at `held_frame`,
    repeated for the length of `clip`.
    """

    clip: Clip
    correction: Correction | None  # None if nothing changed
    notes: tuple[str, ...] = ()
    held_frame: float | None = None


def check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise JudgeError(f"The {name} is {value:g}. Give a value from {low:g} to {high:g}.")


def resample_from_model_rate(
    values: FloatArray, sample_count: int, fps: float, chunk: slice = slice(None)
) -> FloatArray:
    """Resample `values` from 30 fps to `sample_count` samples at `fps` with a cubic spline, which adds no corners.

    Only the samples in `chunk` are computed.
    """
    from scipy.interpolate import CubicSpline

    times = np.arange(sample_count)[chunk] * MODEL_FPS / fps
    frames = np.arange(max(int(times[0]) - _SPLINE_RADIUS, 0), min(int(times[-1]) + _SPLINE_RADIUS, len(values)))
    resampled: FloatArray = CubicSpline(frames, values[frames])(times)
    return resampled


def build_corrected_clip(
    analysis: ClipAnalysis, original_rig: EditableRig, modified_rig: EditableRig
) -> tuple[Clip, Correction | None]:
    correction = compute_correction(analysis, original_rig, modified_rig)
    return correction.apply_to_clip(analysis.clip) if correction else analysis.clip, correction


def apply_pose_deltas(
    analysis: ClipAnalysis, editable_rig: EditableRig, delta_rotations: FloatArray, pelvis_offset: FloatArray
) -> EditableRig:
    """Rotate each role by the (samples, roles, 4) world `delta_rotations`, and move the pelvis by `pelvis_offset`.

    `pelvis_offset` is (samples, 3) in body sizes. Bones without a role, such as fingers, keep their local pose.
    """
    joint_motion = analysis.joint_motion
    role_by_bone = {
        bone: ROLE_INDEX[role] for bone, role in zip(editable_rig.joint_bones, joint_motion.roles, strict=True)
    }
    for bone, parent in enumerate(editable_rig.parents):
        role_by_bone.setdefault(bone, role_by_bone.get(parent, 0))
    world_rotations, world_positions = editable_rig.get_world_transforms()
    world_rotations = rot.multiply_quats(
        delta_rotations[:, [role_by_bone[bone] for bone in range(len(editable_rig.bones))]], world_rotations
    )
    rotations = rot.normalize_vectors(world_to_local(editable_rig.parents, world_rotations, world_positions)[0])
    modified_rig = replace(editable_rig, rotations=rotations, positions=editable_rig.positions.copy())
    thighs = [editable_rig.joint_bones[joint_motion.get_joint_index(f"{side}_upper_leg")] for side in SIDES]
    modified_rig.positions[:, 0] += pelvis_offset + (
        world_positions[:, thighs] - modified_rig.get_world_transforms(bones=thighs)[1]
    ).mean(axis=1)
    return modified_rig


def describe_unmet_constraints(analysis: ClipAnalysis, unmet: Sequence[UnmetConstraint]) -> tuple[str, ...]:
    """Return a note on the contacts that the solver could not hold, or nothing if it held all."""
    if not unmet:
        return ()
    worst = max(unmet, key=lambda constraint: constraint.distance)
    return (
        f"The legs cannot reach {len(unmet)} of the contacts. The {SIDES[worst.foot]} foot is off by "
        f"{worst.distance * analysis.joint_motion.body_size_cm:.0f} cm from frame "
        f"{analysis.sample_to_frame(worst.interval.start)}.",
    )


def compute_swing_clearance(trajectory: Trajectory) -> FloatArray:
    """Return the (samples, 2) minimum height of each foot above the ground, in body sizes."""
    return SWING_CLEARANCE * np.maximum(-np.sin(trajectory.phases), 0)
