"""Whole-clip measurements: travel, activity, and the published metrics listed in docs/checks.md."""

from typing import SupportsFloat

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.checks.context import CheckContext
from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_mean_filter, get_subsample_slice
from motion_judge.motion.resampling import get_resample_indices, interpolate_vectors
from motion_judge.rig.roles import ROLE_INDEX

_MAX_ACTIVITY_SAMPLES = 2000
CONTACT_HEIGHT_M = 0.05  # a lower toe is in contact, as defined by GMD and Kimodo
MANN_CONTACT_HEIGHT_M = 0.025  # as defined by Zhang 2018
GMD_SKATE_SPEED = 0.5  # m/s, as defined by GMD
KIMODO_SKATE_SPEED = 0.2  # m/s, as defined by Kimodo
MIN_METRIC_FRAMES = 5  # at 30 fps; jerk needs a third difference
_METRIC_ROLES = [ROLE_INDEX[role] for role in ("hips", "left_foot", "right_foot", "left_toes", "right_toes")]


def measure_travel(analysis: ClipAnalysis) -> float:
    """Return the largest horizontal distance of the body from its start, in metres, without implied root motion."""
    joint_motion = analysis.joint_motion
    path = joint_motion.positions[:, 0] if joint_motion.canonical else joint_motion.positions.mean(axis=1)
    if analysis.root_velocity is not None:
        path = path - np.arange(len(path))[:, None] / joint_motion.fps * analysis.root_velocity
    return round(float(rot.compute_norm((path - path[0])[:, ::2]).max()) * joint_motion.body_size_cm / 100, 3)


def measure_activity(context: CheckContext) -> dict[str, float]:
    """Return, for each limb, the largest RMS angle of its joints from their mean local rotation, in degrees."""
    joint_motion, activity = context.joint_motion, dict[str, float]()
    local_rotations = context.local_rotations[get_subsample_slice(len(joint_motion), _MAX_ACTIVITY_SAMPLES)]
    angles = np.degrees(rot.compute_angle(rot.normalize_vectors(local_rotations.mean(axis=0)), local_rotations))
    for joint, degrees in enumerate(np.sqrt((angles**2).mean(axis=0)).tolist()):
        activity[joint_motion.get_limb(joint)] = max(activity.get(joint_motion.get_limb(joint), 0), round(degrees, 1))
    return activity


def compute_published_metrics(analysis: ClipAnalysis) -> dict[str, float]:
    """Return the published metrics, by name, that apply to the clip's rig and length."""
    joint_motion, canonical = analysis.joint_motion, analysis.joint_motion.canonical
    metres_per_body_size = joint_motion.body_size_cm / 100

    def resample_to_metres(points: FloatArray, fps: float) -> FloatArray:
        return (
            interpolate_vectors(points, get_resample_indices(len(points), joint_motion.fps, fps))
            - to_float32([0, analysis.floor_height, 0])
        ) * metres_per_body_size

    joint_positions = resample_to_metres(joint_motion.positions, 30)
    if len(joint_positions) < MIN_METRIC_FRAMES:
        return {}
    metrics: dict[str, SupportsFloat] = {
        "acceleration": rot.compute_norm(np.diff(joint_positions, 2, axis=0)).mean() * 30**2,
        "jerk": rot.compute_norm(np.diff(joint_positions, 3, axis=0)).mean() * 30**3,
    }
    if canonical and analysis.contacts and not (analysis.ground_skip_reason or analysis.foot_skip_reason):
        poses = resample_to_metres(canonical.positions.take(_METRIC_ROLES, axis=1), 30)
        root, ankles, toes = poses[:, 0], poses[:, 1:3], poses[:, 3:]
        metrics["pfc"] = compute_pfc_score(root, ankles, toes)
        if canonical.has_roles("left_toes", "right_toes"):
            metrics |= {
                "mann": compute_mann_foot_skate(toes),
                "gmd": compute_gmd_skate_ratio(resample_to_metres(canonical.positions[:, _METRIC_ROLES[3:]], 20)),
                "kimodo": compute_kimodo_skate_ratio(toes),
            }
    return {name: round(float(value), 4) for name, value in metrics.items()}


def _compute_horizontal_displacements(points: FloatArray) -> FloatArray:
    return rot.compute_norm(np.diff(points[..., ::2], axis=0))


def compute_mann_foot_skate(toes: FloatArray) -> float:
    """Return foot skate (Zhang 2018) in cm/frame. `toes` is (frames, 2, 3), in metres above the floor, at 30 fps."""
    heights = np.maximum(toes[1:, :, 1], 0)
    return float(
        (_compute_horizontal_displacements(toes) * (2 - 2 ** np.minimum(heights / MANN_CONTACT_HEIGHT_M, 1))).mean()
        * 100
    )


def compute_gmd_skate_ratio(toes: FloatArray) -> float:
    """Return the fraction of skating frames (Karunratanakul 2023). `toes` is (frames, 2, 3), in metres, at 20 fps."""
    speeds = _compute_horizontal_displacements(toes) * 20
    is_in_contact = np.maximum(toes[1:, :, 1], toes[:-1, :, 1]) < CONTACT_HEIGHT_M
    return float(
        (is_in_contact & (speeds > GMD_SKATE_SPEED) & (apply_mean_filter(speeds, 2) > GMD_SKATE_SPEED))
        .any(axis=1)
        .mean()
    )


def compute_kimodo_skate_ratio(toes: FloatArray) -> float:
    """Return the fraction of toe contacts that move. `toes` is (frames, 2, 3), in metres, at 30 fps."""
    is_in_contact = toes[:-1, :, 1] < CONTACT_HEIGHT_M
    return float(
        (rot.compute_norm(np.diff(toes, axis=0))[is_in_contact] * 30 > KIMODO_SKATE_SPEED).sum()
        / max(int(is_in_contact.sum()), 1)
    )


def compute_pfc_score(root: FloatArray, ankles: FloatArray, toes: FloatArray) -> float:
    """Return EDGE's physical foot contact score (Tseng 2023) from positions in metres at 30 fps.

    `root` is (frames, 3). `ankles` and `toes` are (frames, 2, 3).
    """
    acceleration = np.diff(root, 2, axis=0)
    acceleration[:, 1] = np.maximum(acceleration[:, 1], 0)
    acceleration_norms = rot.compute_norm(acceleration)
    foot_displacements = np.minimum(_compute_horizontal_displacements(ankles), _compute_horizontal_displacements(toes))[
        1:
    ]
    return float(
        (acceleration_norms / max(float(acceleration_norms.max()), 1e-12) * foot_displacements.prod(axis=1)).mean()
        * 1e4
    )
