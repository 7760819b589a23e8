"""Transformations of a retarget: neutral ones, and faults with their magnitudes and expected findings."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation, Slerp

from motion_judge.common.array_types import FloatArray
from scripts.benchmarks.retargeting.rigs import LIMBS, SIDES, AnatomicalMotion, X, Y, Z

FaultInjector = Callable[[AnatomicalMotion, Generator], AnatomicalMotion]
_MIRROR_X = np.array([-1, 1, 1])


def sample_motion(motion: AnatomicalMotion, sample_indices: FloatArray, fps: float) -> AnatomicalMotion:
    """Interpolate `motion` at the fractional `sample_indices`, and give the result the frame rate `fps`."""
    source_indices = np.arange(len(motion))

    def interpolate_columns(values: FloatArray) -> FloatArray:
        return np.stack([np.interp(sample_indices, source_indices, column) for column in values.T], axis=1)

    frames = {role: Slerp(source_indices, frame)(sample_indices) for role, frame in motion.frames.items()}
    return AnatomicalMotion(
        frames,
        interpolate_columns(motion.root),
        {side: interpolate_columns(positions) for side, positions in motion.ankles.items()},
        fps,
    )


def resample_motion(motion: AnatomicalMotion, fps: float, speed: float = 1, start: float = 0) -> AnatomicalMotion:
    """Resample `motion` to `fps`, beginning at `start` seconds and playing `speed` times as fast."""
    return sample_motion(
        motion,
        np.arange(start * motion.fps, len(motion) - 0.9999, speed * motion.fps / fps).clip(max=len(motion) - 1),
        fps,
    )


def rotate_heading(motion: AnatomicalMotion, degrees: float) -> AnatomicalMotion:
    rotation = Rotation.from_rotvec(Y * degrees, degrees=True)
    frames = {role: rotation * frame for role, frame in motion.frames.items()}
    return AnatomicalMotion(
        frames,
        rotation.apply(motion.root),
        {side: rotation.apply(positions) for side, positions in motion.ankles.items()},
        motion.fps,
    )


def _draw_signed(rng: Generator, low: float, high: float) -> float:
    """Draw a magnitude between `low` and `high`, with a random sign."""
    return float(rng.uniform(low, high) * rng.choice([-1, 1]))


def _transform_root_path(motion: AnatomicalMotion, transform: Callable[[FloatArray], FloatArray]) -> AnatomicalMotion:
    """Apply `transform` to the root's horizontal displacement from its first sample."""
    horizontal_path = (motion.root - motion.root[0]) * (X + Z)
    return replace(motion, root=motion.root - horizontal_path + transform(horizontal_path))


def _get_opposite_role(role: str) -> str:
    side, _, part = role.partition("_")
    return f"{SIDES[1 - SIDES.index(side)]}_{part}" if side in SIDES else role


def _mirror_rotation(frame: Rotation) -> Rotation:
    return Rotation.from_rotvec(frame.as_rotvec() * -_MIRROR_X)


def _mirror_motion(motion: AnatomicalMotion, rng: Generator) -> AnatomicalMotion:
    frames = {role: _mirror_rotation(motion.frames[_get_opposite_role(role)]) for role in motion.frames}
    return replace(motion, frames=frames, root=motion.root * _MIRROR_X)


def _swap_arms(motion: AnatomicalMotion, rng: Generator) -> AnatomicalMotion:
    """Give each arm the other arm's local rotations, as on a rig whose sides have mirrored axes."""
    chest, roles = motion.frames["chest"], LIMBS["left_arm"] + LIMBS["right_arm"]
    return motion.replace_frames(
        **{role: chest * _mirror_rotation(chest.inv() * motion.frames[_get_opposite_role(role)]) for role in roles}
    )


def _offset_arm_rest_pose(motion: AnatomicalMotion, rng: Generator) -> AnatomicalMotion:
    """Offset both arms by 25 to 50 degrees, as when rotations are copied between an A-pose and a T-pose."""
    degrees = _draw_signed(rng, 25, 50)
    rotation_by_side = {
        side: Rotation.from_rotvec(Z * degrees * sign, degrees=True) for side, sign in zip(SIDES, (1, -1), strict=True)
    }
    for side, rotation in rotation_by_side.items():
        upper = motion.frames[f"{side}_upper_arm"]
        world_offset = (upper * rotation) * upper.inv()
        motion = motion.replace_frames(**{role: world_offset * motion.frames[role] for role in LIMBS[f"{side}_arm"]})
    return motion


def _unmap_upper_arm(motion: AnatomicalMotion, rng: Generator) -> AnatomicalMotion:
    """Hold one upper arm in its T-pose. The forearm and hand keep their local rotations."""
    side = int(rng.integers(2))
    roles = LIMBS[f"{SIDES[side]}_arm"]
    rest = motion.frames["chest"] * Rotation.from_rotvec(Z * (90, -90)[side], degrees=True)
    return motion.replace_frames(**{role: rest * motion.frames[roles[0]].inv() * motion.frames[role] for role in roles})


def _roll_leg_bones(motion: AnatomicalMotion, rng: Generator) -> AnatomicalMotion:
    """Copy the local rotations to leg bones that are rolled by 90 or 180 degrees."""
    roll, hips = Rotation.from_rotvec(Y * rng.choice([90, -90, 180]), degrees=True), motion.frames["hips"]
    roles = LIMBS["left_leg"] + LIMBS["right_leg"]
    return motion.replace_frames(
        **{role: hips * roll * hips.inv() * motion.frames[role] * roll.inv() for role in roles}
    )


def _change_frame_rate(motion: AnatomicalMotion, rng: Generator) -> AnatomicalMotion:
    return replace(motion, fps=float(rng.choice([fps for fps in (24, 25, 30, 60) if fps != motion.fps])))


def _has_root_travel(motion: AnatomicalMotion) -> bool:
    """Return whether the root travels more than one leg length along X or Z."""
    return bool(np.ptp(motion.root[:, ::2], axis=0).max() > 1)


def _measure_rotation_spread(motion: AnatomicalMotion, role: str, parent: str) -> float:
    """Return the mean angle, in degrees, between the rotation of `role` relative to `parent` and its mean."""
    local = motion.frames[parent].inv() * motion.frames[role]
    return float(np.degrees((local.mean().inv() * local).magnitude()).mean())


def _has_limb_motion(motion: AnatomicalMotion) -> bool:
    return max(_measure_rotation_spread(motion, limb[1], "hips") for limb in LIMBS.values()) > 10


def _has_asymmetric_arms(motion: AnatomicalMotion) -> bool:
    crossed = _swap_arms(motion, np.random.default_rng(0))
    cosines = [
        np.sum(motion.frames[role].apply(Y) * crossed.frames[role].apply(Y), axis=1) for role in LIMBS["left_arm"][:2]
    ]
    return bool(np.degrees(np.arccos(np.clip(cosines, -1, 1))).mean() > 15)


@dataclass(frozen=True)
class Fault:
    """A retargeting fault. It is detected if the target fails with one of `checks` and one of `causes`."""

    inject: FaultInjector
    checks: tuple[str, ...]
    causes: tuple[str, ...]
    is_applicable: Callable[[AnatomicalMotion], bool] = lambda _: True  # whether a motion can show the fault


_TRAVEL_CHECKS, _POSE_CHECKS, _TIMING_CHECKS, _SIDE_CHECKS = (
    ("travel_mismatch",),
    ("pose_mismatch",),
    ("timing_mismatch",),
    ("sides_swapped",),
)
FAULTS = {
    "root path kept, legs 15-40% off": Fault(
        lambda motion, rng: _transform_root_path(motion, lambda path: path * np.exp(_draw_signed(rng, 0.14, 0.34))),
        _TRAVEL_CHECKS,
        ("root_scale",),
        _has_root_travel,
    ),
    "hip translation dropped": Fault(
        lambda motion, rng: replace(motion, root=np.tile(0.98 * Y, (len(motion), 1))),
        ("travel_mismatch", "contact_lost"),
        ("hips_dropped",),
        lambda motion: _has_root_travel(motion) or bool(motion.root[:, 1].min() < 0.8),
    ),
    "root motion dropped": Fault(
        lambda motion, rng: _transform_root_path(motion, lambda path: 0 * path),
        _TRAVEL_CHECKS,
        ("root_dropped",),
        _has_root_travel,
    ),
    "root in cm for m, or the reverse": Fault(
        lambda motion, rng: _transform_root_path(motion, lambda path: path * rng.choice([0.01, 100])),
        _TRAVEL_CHECKS,
        ("units",),
        _has_root_travel,
    ),
    "root path turned 90 or 180 degrees": Fault(
        lambda motion, rng: _transform_root_path(
            motion, Rotation.from_rotvec(Y * rng.choice([90, -90, 180]), degrees=True).apply
        ),
        _TRAVEL_CHECKS,
        ("root_axes",),
        _has_root_travel,
    ),
    "hips 12-25 cm too high or low": Fault(
        lambda motion, rng: replace(motion, root=motion.root + Y * _draw_signed(rng, 12, 25) / 85),
        ("contact_lost",),
        ("hip_height",),
    ),
    "A-pose against T-pose, 25-50 degrees": Fault(_offset_arm_rest_pose, _POSE_CHECKS, ("a_pose",)),
    "an upper arm unmapped": Fault(
        _unmap_upper_arm,
        _POSE_CHECKS,
        ("unmapped",),
        lambda motion: min(_measure_rotation_spread(motion, f"{side}_upper_arm", "chest") for side in SIDES) > 5,
    ),
    "leg bones rolled": Fault(
        _roll_leg_bones,
        _POSE_CHECKS,
        ("bone_axes",),
        lambda motion: _measure_rotation_spread(motion, "left_lower_leg", "hips") > 12,
    ),
    "mirrored": Fault(_mirror_motion, _SIDE_CHECKS, ("mirrored",), _has_asymmetric_arms),
    "arms crossed in the bone map": Fault(_swap_arms, _SIDE_CHECKS, ("crossed",), _has_asymmetric_arms),
    "frames copied to another rate": Fault(_change_frame_rate, _TIMING_CHECKS, ("frame_rate",), _has_limb_motion),
    "retimed by 7-15%": Fault(
        lambda motion, rng: resample_motion(motion, motion.fps, float(np.exp(_draw_signed(rng, 0.07, 0.15)))),
        _TIMING_CHECKS,
        ("retimed",),
        _has_limb_motion,
    ),
    "last 30-50% cut off": Fault(
        lambda motion, rng: sample_motion(motion, np.arange(len(motion) * rng.uniform(0.5, 0.7)), motion.fps),
        _TIMING_CHECKS,
        ("frame_range",),
        _has_limb_motion,
    ),
}
