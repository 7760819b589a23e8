"""A procedural walk that is free of faults except for one optional foot slide.

Units are centimetres, Y up. The rest pose is a T-pose facing +Z, with its left at +X, on a floor at height 0. The
motion is a function of gait phase, an integer at each left heel strike, so it is independent of frame rate and length.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.motion.filters import smoothstep

CYCLE_SECONDS = 1.1  # two steps
STRIDE_CM = 122.0
SLIDE_BONE = "LeftFoot"
SLIDE_CM = 24.0
SLIDE_FRAMES = (95, 108)  # at 30 fps, ends included
SLIDE_SECONDS = (SLIDE_FRAMES[0] / 30, SLIDE_FRAMES[1] / 30)

_START_PHASE = 0.23
_SLIDE_STEP = 3  # the left step that SLIDE_FRAMES fall in
_TOE_OFF_PHASE = 0.59
_PATH_RADIUS = 1800.0
_THIGH_LENGTH, _SHIN_LENGTH = 43.0, 42.0
_HIP_OFFSET = np.array([9.0, -6.0, 0.0])  # the left hip joint from the pelvis
_ANKLE_HEIGHT = 8.0
_HEEL_OFFSET, _BALL_OFFSET = np.array([0, -_ANKLE_HEIGHT, -5.0]), np.array([0, -6.0, 13.5])  # from the ankle
_X, _Y, _Z = np.eye(3)
_SIDES = (("Left", 1.0), ("Right", -1.0))

# Hermite keys over one cycle from heel strike: (phase, degrees, slope in degrees per cycle).
_PUSH_OFF_KEYS = ((0.11, 0, 0), (0.31, 0, 0), (0.49, 12, 191), (_TOE_OFF_PHASE, 41, 383))
_FOOT_PITCH_KEYS = ((0, -17, 130), *_PUSH_OFF_KEYS, (0.675, 59, 0), (0.84, 10, -380), (0.97, -19, 0), (1, -17, 130))
_TOE_PITCH_KEYS = ((0, 6, -40), *_PUSH_OFF_KEYS, (0.61, 44, 0), (0.76, 4, 0), (0.94, 8, 0), (1, 6, -40))


def create_demo_clip(seconds: float = 8.0, fps: float = 30.0, slide: bool = True, seed: int = 0) -> Clip:
    """Create a walk along a left curve. If `slide`, SLIDE_BONE slides SLIDE_CM forward during SLIDE_SECONDS."""
    skeleton = _create_skeleton()
    rng = np.random.default_rng(seed)
    phase = _compute_gait_phase(np.arange(max(1, round(seconds * fps))) / fps)
    pose = _compute_upper_body_pose(phase, rng)
    feet = [_compute_foot_pose(phase, side, slide and side > 0, rng) for _, side in _SIDES]
    hips = _compute_pelvis_position(phase, pose["Hips"], [ankle for ankle, _, _ in feet], rng)
    for (name, side), (ankle, foot, toes) in zip(_SIDES, feet, strict=True):
        hip = hips + rot.rotate_vectors(pose["Hips"], _HIP_OFFSET * (side, 1, 1))
        thigh, knee = _solve_two_bone_ik(
            ankle - hip, hinge=rot.rotate_vectors(rot.slerp_quats(foot, pose["Hips"], np.array(0.5)), _X)
        )
        pose[f"{name}UpLeg"] = rot.get_relative_quats(pose["Hips"], thigh)
        pose[f"{name}Leg"] = knee
        pose[f"{name}Foot"] = rot.get_relative_quats(rot.multiply_quats(thigh, knee), foot)
        pose[f"{name}ToeBase"] = toes
    rotations = rot.align_quat_signs(np.stack([pose[name] for name in skeleton.names], axis=1)).astype(np.float32)
    positions = np.tile(skeleton.rest_positions, (len(phase), 1, 1))
    positions[:, 0] = hips
    return Clip(skeleton, rotations, positions, float(fps), source="demo", armature="demo", action="demo")


def _create_skeleton() -> Skeleton:
    bones: dict[str, tuple[str, Sequence[float] | FloatArray]] = {
        "Hips": ("", (0, _ANKLE_HEIGHT + _SHIN_LENGTH + _THIGH_LENGTH - _HIP_OFFSET[1], 0)),
        "Spine": ("Hips", (0, 10, -1)),
        "Spine1": ("Spine", (0, 12, -0.5)),
        "Spine2": ("Spine1", (0, 13, -0.5)),
        "Neck": ("Spine2", (0, 15, 0)),
        "Head": ("Neck", (0, 10, 1.5)),
    }
    tips: dict[str, Sequence[float]] = {"Head": (0, 18, 1)}
    for name, side in _SIDES:
        bones[f"{name}Shoulder"] = ("Spine2", (side * 5, 10, 0))
        bones[f"{name}Arm"] = (f"{name}Shoulder", (side * 13, 0, 0))
        bones[f"{name}ForeArm"] = (f"{name}Arm", (side * 28, 0, 0))
        bones[f"{name}Hand"] = (f"{name}ForeArm", (side * 26, 0, 0))
        tips[f"{name}Hand"] = (side * 17, 0, 0)
    for name, side in _SIDES:
        bones[f"{name}UpLeg"] = ("Hips", _HIP_OFFSET * (side, 1, 1))
        bones[f"{name}Leg"] = (f"{name}UpLeg", (0, -_THIGH_LENGTH, 0))
        bones[f"{name}Foot"] = (f"{name}Leg", (0, -_SHIN_LENGTH, 0))
        bones[f"{name}ToeBase"] = (f"{name}Foot", _BALL_OFFSET)
        tips[f"{name}ToeBase"] = (0, 0, 7)
    names = tuple(bones)
    return Skeleton(
        names=names,
        parents=tuple(names.index(parent) if parent else -1 for parent, _ in bones.values()),
        rest_rotations=np.tile(rot.IDENTITY, (len(names), 1)),
        rest_positions=np.array([offset for _, offset in bones.values()], np.float32),
        tip_offsets=np.array([tips.get(name, (0, 0, 0)) for name in names], np.float32),
    )


def _compute_gait_phase(seconds: FloatArray) -> FloatArray:
    phase_variation: FloatArray = 0.012 * np.sin(1.3 * seconds) + 0.005 * np.sin(3.1 * seconds)
    return _START_PHASE + seconds / CYCLE_SECONDS + phase_variation


def _evaluate_cosine(phase: FloatArray, peak: float, per_cycle: int = 1) -> FloatArray:
    wave: FloatArray = np.cos(2 * np.pi * per_cycle * (phase - peak))
    return wave


def _generate_smooth_noise(phase: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return band-limited noise with a standard deviation of about 1, weighted towards low frequencies."""
    frequencies = np.geomspace(0.12, 3.5, 8) * rng.uniform(0.85, 1.15, 8)
    weights = 1 / (1 + 2 * frequencies**1.5)
    waves = np.sin(2 * np.pi * (phase[:, None] * frequencies + rng.random(8)))
    noise: FloatArray = waves @ weights / np.sqrt(weights @ weights / 2)
    return noise


def _compose_axis_rotations(*axis_angles: tuple[FloatArray, FloatArray]) -> FloatArray:
    """Return the quaternion product of the (axis, degrees) pairs in `axis_angles`, outermost first."""
    return reduce(
        rot.multiply_quats, (rot.rotvec_to_quat(np.radians(degrees)[:, None] * axis) for axis, degrees in axis_angles)
    )


def _evaluate_keys(keys: Sequence[Sequence[float]], phase: FloatArray) -> FloatArray:
    degrees: FloatArray = CubicHermiteSpline(*np.transpose(keys), extrapolate="periodic")(phase)
    return degrees


def _compute_heading(phase: FloatArray) -> FloatArray:
    return np.degrees(phase * STRIDE_CM / _PATH_RADIUS)


def _compute_path_position(phase: FloatArray, left: FloatArray) -> FloatArray:
    angle, radius = np.radians(_compute_heading(phase)), _PATH_RADIUS - left
    return np.stack([_PATH_RADIUS - radius * np.cos(angle), 0 * angle, radius * np.sin(angle)], axis=-1)


def _compute_upper_body_pose(phase: FloatArray, rng: np.random.Generator) -> dict[str, FloatArray]:
    """Return the (samples, 4) local rotations of the pelvis and upper body by bone name."""

    def create_noisy_rotation(yaw: FloatArray, pitch: FloatArray, roll: FloatArray, noise: float) -> FloatArray:
        return _compose_axis_rotations(
            *(
                (axis, degrees + noise * _generate_smooth_noise(phase, rng))
                for axis, degrees in ((_Y, yaw), (_X, pitch), (_Z, roll))
            )
        )

    twist = -5.0 * _evaluate_cosine(phase, 0.02)  # the hip of the leading leg comes forward
    # The hip of the swinging leg drops.
    tilt = 3 * _evaluate_cosine(phase, 0.17) + 0.7 * _evaluate_cosine(phase, 0.13, 3)
    pitch_wave = _evaluate_cosine(phase, 0.1, 2)
    pose = {"Hips": create_noisy_rotation(_compute_heading(phase) + twist, 3 - 0.7 * pitch_wave, tilt, 0.4)}
    for name, twist_fraction, lean in (("Spine", 0.5, -1.0), ("Spine1", 0.7, 0.5), ("Spine2", 0.5, 1.5)):
        pose[name] = create_noisy_rotation(-twist_fraction * twist, lean + 0.5 * pitch_wave, -0.42 * tilt, 0.3)
    pose["Neck"] = create_noisy_rotation(0.3 * twist + 1.0, 4 - 0.5 * pitch_wave, 0.15 * tilt, 0.8)
    pose["Head"] = create_noisy_rotation(
        0.3 * twist + 2.0, -4 - 0.7 * _evaluate_cosine(phase, 0.16, 2), 0.1 * tilt, 1.1
    )
    for name, side in _SIDES:
        side_phase = phase - (side < 0) / 2
        amplitude = 1 + 0.07 * side + 0.08 * _generate_smooth_noise(phase, rng)
        swing, trailing = amplitude * _evaluate_cosine(side_phase, 0.5), amplitude * _evaluate_cosine(side_phase, 0.55)
        pose[f"{name}Shoulder"] = create_noisy_rotation(
            -side * 2.5 * swing, 0 * side_phase, side * (0.6 * pitch_wave - 4), 0.3
        )
        adduction = -side * (76 + 1.5 * swing + 0.7 * _generate_smooth_noise(phase, rng))
        pose[f"{name}Arm"] = _compose_axis_rotations(
            (_X, 1.0 - 15.0 * swing), (_Z, adduction), (_X, 14 + 4 * trailing + _generate_smooth_noise(phase, rng))
        )
        elbow = 27 + 12 * trailing + 2.5 * _evaluate_cosine(side_phase, 0.55, 2) + _generate_smooth_noise(phase, rng)
        pose[f"{name}ForeArm"] = _compose_axis_rotations(
            (_Y, -side * elbow), (_X, -8 + 3 * trailing + _generate_smooth_noise(phase, rng))
        )
        pose[f"{name}Hand"] = create_noisy_rotation(
            side * (3 - 4 * _evaluate_cosine(side_phase, 0.62)), 0 * side_phase, -side * (7 + 2 * trailing), 1.0
        )
    return pose


def _compute_foot_pose(
    phase: FloatArray, side: float, slide: bool, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the ankle position, the world rotation of the foot and the local rotation of the toes."""
    lag = (side < 0) / 2
    step, cycle_phase = np.divmod(phase - lag, 1)
    steps = np.arange(step.min(), step.max() + 2)
    forward_noise, lateral_noise, yaw_noise, height_noise = (_generate_smooth_noise(steps, rng) for _ in range(4))
    midstance_phase = steps + lag + 0.231 + 0.004 * forward_noise  # the phase at which the pelvis passes over the ankle
    footprints, yaws = (
        _compute_path_position(midstance_phase, side * 6.5 + 0.8 * lateral_noise),
        _compute_heading(midstance_phase) + side * 6 + 1.2 * yaw_noise,
    )
    slide_phases = _compute_gait_phase(np.array(SLIDE_SECONDS)) - _SLIDE_STEP
    index = (step - steps[0]).astype(int)

    def compute_stance_ankle_position(step_offset: int, stance_phase: FloatArray) -> FloatArray:
        """Return the (samples, 3) ankle position during heel roll, flat stance and ball roll."""
        pitch, yaw = _evaluate_keys(_FOOT_PITCH_KEYS, stance_phase), yaws[index + step_offset]
        pivot = np.where(pitch[:, None] < 0, _HEEL_OFFSET, _BALL_OFFSET)
        slide_distance = (
            slide
            * SLIDE_CM
            * (step + step_offset == _SLIDE_STEP)
            * smoothstep(np.interp(stance_phase, slide_phases, (0, 1)))
        )
        shift = (
            pivot
            - rot.rotate_vectors(_compose_axis_rotations((_X, pitch)), pivot)
            + _ANKLE_HEIGHT * _Y
            + slide_distance[:, None] * _Z
        )
        ankle: FloatArray = footprints[index + step_offset] + rot.rotate_vectors(
            _compose_axis_rotations((_Y, yaw)), shift
        )
        return ankle

    # The swing is a cubic Bezier curve that matches the stance velocity at toe-off and heel strike.
    swing_progress = np.interp(cycle_phase, (_TOE_OFF_PHASE, 1), (0, 1))
    toe_off_phase, heel_strike_phase, epsilon = (
        np.full_like(cycle_phase, _TOE_OFF_PHASE),
        np.zeros_like(cycle_phase),
        1e-5,
    )
    start, end = compute_stance_ankle_position(0, toe_off_phase), compute_stance_ankle_position(1, heel_strike_phase)
    handle = (1 - _TOE_OFF_PHASE) / 3 / epsilon
    start_control, end_control = (
        start + handle * (start - compute_stance_ankle_position(0, toe_off_phase - epsilon)),
        end - handle * (compute_stance_ankle_position(1, heel_strike_phase + epsilon) - end),
    )
    t, s = swing_progress[:, None], 1 - swing_progress[:, None]
    swing_position = s**3 * start + 3 * s * s * t * start_control + 3 * s * t * t * end_control + t**3 * end
    swing_position += 16 * (s * t) ** 2 * (0.4 * height_noise[index, None] + 9.0 * (s - t) + 3.8) * _Y
    ankle = np.where(t > 0, swing_position, compute_stance_ankle_position(0, cycle_phase))
    yaw = (
        yaws[index] + smoothstep(swing_progress) * np.diff(yaws)[index] + side * 4 * np.sin(np.pi * swing_progress) ** 2
    )
    return (
        ankle,
        _compose_axis_rotations((_Y, yaw), (_X, _evaluate_keys(_FOOT_PITCH_KEYS, cycle_phase))),
        _compose_axis_rotations((_X, -_evaluate_keys(_TOE_PITCH_KEYS, cycle_phase))),
    )


def _compute_pelvis_position(
    phase: FloatArray, rotation: FloatArray, ankles: Sequence[FloatArray], rng: np.random.Generator
) -> FloatArray:
    """Return (samples, 3) pelvis positions. A soft minimum on the height prevents full knee extension."""
    surge = 0.005 * _evaluate_cosine(phase, 0.14, 2)
    position = _compute_path_position(
        phase + surge, 2.2 * _evaluate_cosine(phase, 0.3) + 0.4 * _generate_smooth_noise(phase, rng)
    )
    max_heights = [96.5 + 1.25 * _evaluate_cosine(phase, 0.272, 2) + 0.1 * _generate_smooth_noise(phase, rng)]
    for (_, side), ankle in zip(_SIDES, ankles, strict=True):
        leg = ankle - position - rot.rotate_vectors(rotation, _HIP_OFFSET * (side, 1, 1))
        max_heights.append(
            leg[:, 1] + np.sqrt((0.999 * (_THIGH_LENGTH + _SHIN_LENGTH)) ** 2 - leg[:, 0] ** 2 - leg[:, 2] ** 2)
        )
    softness = 0.3
    position[:, 1] = -softness * np.logaddexp.reduce(-np.array(max_heights) / softness)
    return position


def _solve_two_bone_ik(hip_to_ankle: FloatArray, hinge: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the thigh's world rotation and the knee's local rotation, with the knee axis closest to `hinge`."""
    bend = np.arccos(
        (rot.dot(hip_to_ankle, hip_to_ankle) - _THIGH_LENGTH**2 - _SHIN_LENGTH**2) / (2 * _THIGH_LENGTH * _SHIN_LENGTH)
    )
    thigh_angle = np.arctan2(_SHIN_LENGTH * np.sin(bend), _THIGH_LENGTH + _SHIN_LENGTH * np.cos(bend))
    y = -rot.normalize_vectors(hip_to_ankle)
    z = rot.normalize_vectors(np.cross(hinge, y))
    aim_rotation = rot.matrix_to_quat(np.stack([np.cross(y, z), y, z], axis=-1))
    return rot.multiply_quats(
        aim_rotation, _compose_axis_rotations((_X, -np.degrees(thigh_angle)))
    ), _compose_axis_rotations((_X, np.degrees(bend)))
