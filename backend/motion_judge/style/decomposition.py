"""Decomposes a clip into its content, a trajectory, and the poses relative to that trajectory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.common.array_types import BoolArray, FloatArray, to_float32
from motion_judge.common.errors import JudgeError
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.editing.editable_rig import get_source_to_rig_rotation
from motion_judge.editing.foot_contacts import has_feet
from motion_judge.editing.paging import map_paged_chunks, page_out
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.motion.intervals import find_runs
from motion_judge.motion.kinematics import local_to_world
from motion_judge.motion.resampling import get_resample_indices, interpolate_vectors
from motion_judge.rig.canonical_motion import MODEL_FPS, CanonicalMotion
from motion_judge.rig.joint_frames import UP, find_nearest_mapped_role
from motion_judge.rig.roles import ROLE_INDEX, ROLES
from motion_judge.schema.config import Config
from motion_judge.style.pose_features import MODELLED_INDICES, POSE_CHANNELS, canonical_to_poses
from motion_judge.style.trajectory import Trajectory, extract_trajectory

MIN_CLIP_SECONDS = 0.4
# An upright pose meets all three.
MIN_BODY_CLEARANCE = 0.02  # body sizes from the lower sole up to every other part
MIN_HIP_UP_COMPONENT = 0.1  # the vertical component of the hips' up axis; admits a deep bow
MIN_PELVIS_HEIGHT = 0.55  # leg lengths; admits a crouch
MAX_CONTACT_GAP_S = 0.1  # a shorter gap is too short to be a step
_INDEX_TOLERANCE = 1e-3  # samples; a model frame this near to a sample needs no second one
# Canonical motion treats a clip's typical pose of these roles as neutral, which would remove a posture such as a
# lowered head.
_POSTURE_ROLE_INDICES = [index for index, role in enumerate(ROLES) if not role.endswith(("arm", "leg", "foot", "toes"))]


@dataclass(frozen=True, eq=False)
class DecomposedClip:
    """`canonical` and `trajectory` are at the clip's frame rate, in leg lengths. The other arrays are at 30 fps."""

    analysis: ClipAnalysis
    canonical: CanonicalMotion
    trajectory: Trajectory
    model_trajectory: Trajectory  # `trajectory` at 30 fps
    poses: FloatArray  # (frames, STYLE_CHANNELS)
    upright_mask: BoolArray  # (frames,) supported by the feet: not lying, crawling or tumbling

    @property
    def name(self) -> str:
        return get_clip_name(self.analysis.clip)


def get_clip_name(clip: Clip) -> str:
    return clip.action or clip.source or "The clip"


def validate_style_clip(clip: Clip | ClipAnalysis, config: Config | None) -> ClipAnalysis:
    """Return the analysis of `clip`.

    Raises `JudgeError` unless it is a full humanoid of at least `MIN_CLIP_SECONDS`.
    """
    analysis = clip if isinstance(clip, ClipAnalysis) else analyze_clips([clip], config or Config())[0]
    if isinstance(analysis, JudgeError):
        raise analysis
    page_out(analysis)
    name, canonical = get_clip_name(analysis.clip), analysis.joint_motion.canonical
    if (
        canonical is None
        or not has_feet(analysis)
        or not canonical.has_roles("chest", "left_lower_arm", "right_lower_arm")
    ):
        raise JudgeError(f"{name}: style needs a humanoid with arms, legs and feet. If it is one, set its rig roles.")
    if analysis.is_pose or len(canonical) < MIN_CLIP_SECONDS * canonical.fps:
        raise JudgeError(f"{name}: style needs at least {MIN_CLIP_SECONDS:g} s of movement. Choose a longer action.")
    return analysis


def decompose_clips(clips: Sequence[ClipAnalysis]) -> Iterator[DecomposedClip]:
    """Decompose `clips` lazily. Clips of one skeleton share a neutral pose, so that their poses retain posture."""
    axes = [_compute_canonical_axes(analysis) for analysis in clips]
    axes_by_rig = defaultdict(list)
    for analysis, clip_axes in zip(clips, axes, strict=True):
        axes_by_rig[_compute_rig_key(analysis)].append(clip_axes)
    shared_axes = {rig: rot.compute_mean_rotation(np.array(rig_axes)) for rig, rig_axes in axes_by_rig.items()}
    return (
        _decompose_clip(analysis, rot.get_relative_quats(clip_axes, shared_axes[_compute_rig_key(analysis)]))
        for analysis, clip_axes in zip(clips, axes, strict=True)
    )


def _compute_rig_key(analysis: ClipAnalysis) -> tuple[tuple[str, ...], bytes]:
    """Return a key of the bone names and the quantised rest directions. It ignores bone lengths."""
    skeleton, bones = analysis.clip.skeleton, list(analysis.rig.bones.values())
    limbs = [bone for role, bone in analysis.rig.bones.items() if "lower" in role]
    directions = np.r_[
        rot.normalize_vectors(skeleton.rest_positions[limbs]).ravel(), skeleton.rest_rotations[bones[1:]].ravel()
    ]
    return analysis.joint_motion.bone_names, np.rint(2.6 * directions).astype(np.int8).tobytes()


def _compute_canonical_axes(analysis: ClipAnalysis) -> FloatArray:
    """Return the (roles, 4) canonical axes in the local frames of the rig's bones."""
    clip, canonical, sample_index = analysis.clip, analysis.joint_motion.canonical, analysis.reference_pose_sample_count
    assert canonical
    bones = [
        analysis.rig.bones[ROLES[find_nearest_mapped_role(role, canonical.role_mask)]] for role in range(len(ROLES))
    ]
    world_rotations = local_to_world(
        clip.skeleton.parents, clip.rotations[sample_index], clip.positions[sample_index], bones
    )[0]
    return rot.get_relative_quats(
        rot.multiply_quats(get_source_to_rig_rotation(analysis), world_rotations), canonical.rotations[0]
    )


def _decompose_clip(analysis: ClipAnalysis, axis_corrections: FloatArray) -> DecomposedClip:
    canonical, contacts = analysis.joint_motion.canonical, analysis.contacts
    assert canonical and contacts
    contact_mask = _close_contact_gaps(estimate_contacts(analysis).foot_mask, canonical.fps)
    leg_joints = canonical.positions[get_subsample_slice(len(canonical))][
        :, [ROLE_INDEX[f"left_{part}"] for part in ("upper_leg", "lower_leg", "foot")]
    ]
    leg_length = float(np.median(rot.compute_norm(np.diff(leg_joints, axis=1)).sum(axis=1)))
    canonical = _normalize_motion(canonical, axis_corrections, leg_length)
    sole_heights = contacts.heights[:, :2] + to_float32(contacts.ground_offsets).reshape(-1, 1)
    trajectory = extract_trajectory(canonical, contact_mask, sole_heights / leg_length, analysis.seam is not None)
    times = get_resample_indices(len(canonical), canonical.fps, MODEL_FPS)
    poses, pelvis_heights = _compute_model_poses(canonical, trajectory, times)
    is_on_feet = contacts.min_sole_heights < contacts.heights[:, contacts.foot_count :].min(axis=1) - MIN_BODY_CLEARANCE
    is_upright = is_on_feet & (rot.rotate_vectors(canonical.get_rotation("hips"), UP)[:, 1] > MIN_HIP_UP_COMPONENT)
    upright_mask = is_upright[np.rint(times).astype(int)] & (pelvis_heights > MIN_PELVIS_HEIGHT)
    page_out(analysis)
    return DecomposedClip(
        analysis, canonical, trajectory, trajectory.resample_to_model_rate(times), poses, upright_mask
    )


def _compute_model_poses(
    canonical: CanonicalMotion, trajectory: Trajectory, times: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the modelled poses at the fractional sample indices `times`, and the nearest samples' pelvis heights."""
    indices = np.unique([np.floor(times + _INDEX_TOLERANCE), np.ceil(times - _INDEX_TOLERANCE)]).astype(int)

    def compute_chunk_poses(chunk: slice) -> tuple[FloatArray, FloatArray]:
        samples = indices[chunk].tolist()
        poses = canonical_to_poses(canonical.slice_samples(samples), trajectory.slice_samples(samples))
        return to_float32(poses[:, MODELLED_INDICES]), poses[:, POSE_CHANNELS.index("pelvis.y")]

    poses, pelvis_heights = map_paged_chunks(compute_chunk_poses, len(indices))
    model_poses = interpolate_vectors(poses, np.interp(times, indices, np.arange(len(indices))))
    return model_poses, pelvis_heights[indices.searchsorted(np.rint(times))]


def _normalize_motion(canonical: CanonicalMotion, axis_corrections: FloatArray, leg_length: float) -> CanonicalMotion:
    """Return `canonical` in units of `leg_length`, with the (roles, 4) `axis_corrections` on the posture's roles."""

    def normalize_chunk(chunk: slice) -> tuple[FloatArray, FloatArray]:
        rotations, roles = canonical.rotations[chunk].copy(), _POSTURE_ROLE_INDICES
        rotations[:, roles] = rot.multiply_quats(rotations[:, roles], axis_corrections[roles])
        return rotations, canonical.positions[chunk] / leg_length

    rotations, positions = map_paged_chunks(normalize_chunk, len(canonical))
    return replace(canonical, rotations=rotations, positions=positions, body_size=canonical.body_size * leg_length)


def _close_contact_gaps(contact_mask: BoolArray, fps: float) -> BoolArray:
    """Return the (samples, 2) `contact_mask` with gaps of up to `MAX_CONTACT_GAP_S` filled."""
    closed_mask = np.zeros_like(contact_mask)
    for foot in range(2):
        for interval in find_runs(contact_mask[:, foot], max_gap=round(MAX_CONTACT_GAP_S * fps)):
            closed_mask[interval.indices, foot] = True
    return closed_mask
