"""Restricts an edit to the samples and channels that the request allows it to change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.editing.correction import Correction, compute_correction
from motion_judge.editing.editable_rig import EditableRig, create_editable_rig
from motion_judge.editing.paging import iterate_paged_chunks
from motion_judge.fixes.request import FixRequest
from motion_judge.fixes.target import frames_to_interval
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import smoothstep
from motion_judge.motion.intervals import Interval
from motion_judge.schema.results import Finding

MAX_MARGIN_S = 0.5  # a sample this far outside the requested frames does not change
MIN_ROOT_MOTION = 0.25  # body sizes that the hips travel, relative to their parent, if they carry the root motion
MAX_GAME_CLIP_S = 10.0  # a longer action is a take, even if its armature has other actions
_CONSTANT_POSE_CHECKS = ("bone_length", "joint_limit", "orientation")


@dataclass(frozen=True)
class EditConstraints:
    """The parts of a clip that one fix must preserve."""

    bounds: Interval  # the samples that may change; its length is zero or less if there are none
    pin_ends: bool  # `bounds` excludes the first and the last sample
    pin_hips: bool  # the horizontal path of the hips must not change


def is_constant_fault(analysis: ClipAnalysis, finding: Finding) -> bool:
    """Return whether `finding` is an error in every pose, such as a head that is turned backwards throughout.

    The first and the last pose are then not worth keeping. A warning may be a deliberate pose that other clips share.
    """
    interval = frames_to_interval(analysis, finding.start, finding.end)
    is_whole_clip = interval is not None and interval.length == len(analysis.joint_motion)
    return is_whole_clip and finding.severity == "error" and finding.check in _CONSTANT_POSE_CHECKS


def resolve_constraints(
    request: FixRequest, analysis: ClipAnalysis, preset: str | None, findings: Sequence[Finding]
) -> EditConstraints:
    """Return the constraints on the fix of `findings`, which belong to one check.

    A pin that `request` leaves as None applies to a game clip, except that constant faults are fixed on its ends too.
    """
    sample_count, check = len(analysis.joint_motion), findings[0].check
    is_short = sample_count <= MAX_GAME_CLIP_S * analysis.joint_motion.fps
    is_game_clip = preset in ("game", "stylised") or (request.has_sibling_clips and is_short)
    bounds = Interval(0, sample_count - 1)
    frames = (request.finding.start, request.finding.end) if request.finding else request.frames
    if frames and (interval := frames_to_interval(analysis, *frames)):
        bounds = interval.expand_bounds(max(int(MAX_MARGIN_S * analysis.joint_motion.fps) - 1, 0), sample_count)
    is_constant = bounds.length == sample_count and all(is_constant_fault(analysis, finding) for finding in findings)
    pin_ends = (is_game_clip and not is_constant) if request.pin_ends is None else request.pin_ends
    # A change to only one end would open a loop. Close Loop exists to change the last pose.
    pin_ends = check != "loop_seam" and (pin_ends or (analysis.seam is not None and bounds.length < sample_count))
    if pin_ends:
        bounds = Interval(max(bounds.start, 1), min(bounds.end, sample_count - 2))
    pin_hips = request.pin_hips
    if pin_hips is None:  # the other fixes change the hips' path only where the path itself has the fault
        pin_hips = is_game_clip and check == "foot_skate" and _has_root_motion_on_hips(analysis)
    return EditConstraints(bounds, pin_ends, pin_hips)


def apply_constraints(before: EditableRig, after: EditableRig, constraints: EditConstraints, fps: float) -> EditableRig:
    """Return `after`, modified in place so that everything that `constraints` preserves is restored from `before`.

    The change on each sample next to the bounds is subtracted, with a weight that decays inwards over `MAX_MARGIN_S`.
    The result is therefore continuous, and an edit that already satisfies `constraints` is not weakened.
    """
    bounds = constraints.bounds
    if bounds.length <= 0 or after is before:
        return before
    fade_length = min(max(round(MAX_MARGIN_S * fps), 1), bounds.length)
    distances = np.arange(1, fade_length + 1)
    weights = smoothstep(1 - distances / (fade_length + 1))[:, None, None]
    for boundary, direction in ((bounds.start - 1, 1), (bounds.end + 1, -1)):
        if 0 <= boundary < len(before):
            sample_indices = boundary + direction * distances
            rotation_vectors, translations = _compute_deltas(after, before, slice(boundary, boundary + 1))
            after.rotations[sample_indices] = rot.multiply_quats(
                after.rotations[sample_indices], rot.rotvec_to_quat(weights * rotation_vectors)
            )
            after.positions[sample_indices] += weights * translations
    for outside in (slice(bounds.start), slice(bounds.end + 1, None)):
        original, edited = before.slice_samples(outside), after.slice_samples(outside)
        for chunk in iterate_paged_chunks(len(original)):
            edited.rotations[chunk], edited.positions[chunk] = original.rotations[chunk], original.positions[chunk]
    if constraints.pin_hips:
        after.positions[:, 0, ::2] = before.positions[:, 0, ::2]
    return after


def compute_scaled_correction(analysis: ClipAnalysis, edited_clip: Clip, strength: float) -> Correction | None:
    """Return the fraction `strength` of the change from `analysis.clip` to `edited_clip`, interpolated per bone."""
    before, after = create_editable_rig(analysis), create_editable_rig(analysis, edited_clip)
    for chunk in iterate_paged_chunks(len(before)) if strength != 1 else ():
        rotation_vectors, translations = _compute_deltas(before, after, chunk)
        scaled_rotations = rot.rotvec_to_quat(strength * rotation_vectors)
        after.rotations[chunk] = rot.multiply_quats(before.rotations[chunk], scaled_rotations)
        after.positions[chunk] = before.positions[chunk] + strength * translations
    return compute_correction(analysis, before, after)


def _compute_deltas(start: EditableRig, end: EditableRig, sample_slice: slice) -> tuple[FloatArray, FloatArray]:
    """Return the (samples, bones, 3) local rotation vectors and translations from `start` to `end`."""
    return (
        rot.quat_to_rotvec(rot.get_relative_quats(start.rotations[sample_slice], end.rotations[sample_slice])),
        end.positions[sample_slice] - start.positions[sample_slice],
    )


def _has_root_motion_on_hips(analysis: ClipAnalysis) -> bool:
    """Return whether the hips travel, and not because of a root bone above them, which no fix changes."""
    clip, joint_motion = analysis.clip, analysis.joint_motion
    hips = clip.skeleton.names.index(joint_motion.bone_names[0])
    first, last = clip.positions[[analysis.reference_pose_sample_count, -1], hips]
    return bool(rot.compute_norm(last - first) > MIN_ROOT_MOTION * joint_motion.body_size)
