"""Takes the target's up axis from its source where the target's own motion suggested the wrong one."""

from dataclasses import replace

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.common.array_types import FloatArray
from motion_judge.compare.segments import compute_angle_degrees
from motion_judge.motion import rotations as rot
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.joint_frames import UP
from motion_judge.schema.config import Config

MAX_UP_DIFFERENCE = 45.0  # degrees; halfway between two axes


def match_up_axis(source: ClipAnalysis, target: ClipAnalysis, config: Config) -> ClipAnalysis:
    """Return `target`, or its analysis with the other up axis if only that orients its body like the source's.

    A clip that lies or swims throughout does not show its up axis. One that a format or a setting fixes is kept.
    """
    source_motion, target_motion = source.joint_motion.canonical, target.joint_motion.canonical
    if target.clip.up_axis or target.settings.up or not (source_motion and target_motion):
        return target
    if _is_oriented_alike(source_motion, target_motion):
        return target
    overrides = {**target.clip.overrides, "up": "z" if target.up_axis == "y" else "y"}
    (other,) = analyze_clips([replace(target.clip, overrides=overrides)], config)
    if isinstance(other, ClipAnalysis) and (other_motion := other.joint_motion.canonical):
        return other if _is_oriented_alike(source_motion, other_motion) else target
    return target


def _is_oriented_alike(source: CanonicalMotion, target: CanonicalMotion) -> bool:
    return bool(compute_angle_degrees(_compute_local_up(source), _compute_local_up(target)) < MAX_UP_DIFFERENCE)


def _compute_local_up(motion: CanonicalMotion) -> FloatArray:
    """Return the (3,) mean of the world's up direction in the frame of the hips."""
    local_up: FloatArray = rot.rotate_vectors(rot.invert_quats(motion.get_rotation("hips")), UP).mean(axis=0)
    return local_up
