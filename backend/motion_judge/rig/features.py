"""Network input features of a humanoid: channels at 30 fps, each assigned to one limb.

The fault classifier and the flows of a version 1 profile take the 53 `CHANNELS`. Version 2 appends `CONTACT_CHANNELS`.

Linear and angular velocities are expressed in the hip frame, and tilt as the up vector in that frame. No heading is
computed, so flips and cartwheels have no singularity.
"""

import numpy as np

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_mean_filter, apply_minimum_filter, differentiate
from motion_judge.rig.canonical_motion import MODEL_FPS, CanonicalMotion
from motion_judge.rig.joint_frames import Y_AXIS
from motion_judge.rig.roles import LIMB_BY_ROLE, LIMBS, ROLE_INDEX, SIDES

WINDOW_LENGTH = 64
HISTORY_LENGTH = 10  # number of preceding poses that condition the style flow

# A role, the role that it is measured from, and the axes of its rotation vector that can differ from zero.
_JOINT_DEFINITIONS = [("chest", "hips", "xyz"), ("head", "chest", "xyz")] + [
    (f"{side}_{part}", parent.format(side), axes)
    for side in SIDES
    for part, parent, axes in (
        ("upper_arm", "chest", "xyz"),
        ("lower_arm", "{}_upper_arm", "xz"),
        ("hand", "{}_lower_arm", "xyz"),
        ("upper_leg", "hips", "xyz"),
        ("lower_leg", "{}_upper_leg", "xz"),
        ("foot", "{}_lower_leg", "xyz"),
    )
]
_ROTATION_AXIS_MASK = np.array([axis in axes for _, _, axes in _JOINT_DEFINITIONS for axis in "xyz"])
_VELOCITY_ROLES = ("hips", "left_foot", "right_foot")

CHANNELS = (
    *(f"{role}.rotation.{axis}" for role, _, axes in _JOINT_DEFINITIONS for axis in axes),
    *(f"hips.{quantity}.{axis}" for quantity in ("up", "turn") for axis in "xyz"),
    *(f"{role}.step.{axis}" for role in _VELOCITY_ROLES for axis in "xyz"),
)
CONTACT_CHANNELS = tuple(f"{side}_foot.{quantity}" for quantity in ("height", "speed") for side in SIDES)
FLOW_CHANNELS = (*CHANNELS, *CONTACT_CHANNELS)
CHANNELS_BY_VERSION = {1: CHANNELS, 2: FLOW_CHANNELS}  # the input of the flows, by manifest version
FLOW_CHANNEL_LIMBS = tuple(LIMBS.index(LIMB_BY_ROLE[name.split(".")[0]]) for name in FLOW_CHANNELS)
CHANNEL_LIMBS = FLOW_CHANNEL_LIMBS[: len(CHANNELS)]
FEATURE_RADIUS = 45  # frames on either side that a frame's features depend on; the ground is estimated over them
_CONTACT_HEIGHT_SCALE = 0.01  # body sizes; the height channel is linear below this value and logarithmic above it
_CONTACT_SPEED_SCALE = 0.03  # body sizes per second; the same for the speed channel
_CONTACT_GAIN = 0.03  # makes the training noise about 20% of a height or speed
_ROTATION_CHANNEL_COUNT = int(_ROTATION_AXIS_MASK.sum())

# Optional channel groups. Missing channels are zero, and a conditioning flag marks them as absent.
OPTIONAL_PARTS = {
    "head": ("head.",),
    "hands": ("_hand.",),
    "feet": ("_foot.rotation",),
    "legs": ("_leg.", "_foot."),
    "steps": ("_foot.step",),
}
_OPTIONAL_CHANNELS = np.array(
    [[any(pattern in name for pattern in parts) for name in CHANNELS] for parts in OPTIONAL_PARTS.values()]
)
CONDITION_COUNT = 1 + len(OPTIONAL_PARTS)  # energy, then a flag for each optional part

# Rotation vectors wrap at 180 degrees, so an upper arm is measured from the middle of its range: raised to the side
# and the front.
_REFERENCE_ROTATIONS = rot.rotvec_to_quat(
    np.array(
        [
            {"left_upper_arm": (-0.5, 0, 0.7), "right_upper_arm": (-0.5, 0, -0.7)}.get(role, (0, 0, 0))
            for role, _, _ in _JOINT_DEFINITIONS
        ],
        dtype=np.float32,
    )
)


def compute_part_mask(canonical: CanonicalMotion, has_twist: bool = True, has_valid_steps: bool = True) -> FloatArray:
    """Return a mask over `OPTIONAL_PARTS`: 1 for each part that `canonical` provides, else 0."""
    has_legs = canonical.has_roles("left_lower_leg", "right_lower_leg")
    flags = (
        canonical.has_roles("head") and has_twist,
        canonical.has_roles("left_hand", "right_hand") and has_twist,
        canonical.has_roles("left_foot", "right_foot") and has_legs,
        has_legs,
        has_legs and has_valid_steps,
    )
    return np.array(flags, dtype=np.float32)


def part_mask_to_channel_mask(part_mask: FloatArray) -> FloatArray:
    """Convert a (..., optional parts) mask to a (..., channels) mask that is 1 for available channels."""
    return ((1 - part_mask) @ _OPTIONAL_CHANNELS == 0).astype(np.float32)


def compute_features(canonical: CanonicalMotion, part_mask: FloatArray) -> FloatArray:
    """Return (frames, channels) for 30 fps motion: radians, and velocities in quarter body sizes per frame."""
    joint_rotations, parents = (
        canonical.rotations[:, [ROLE_INDEX[joint[i]] for joint in _JOINT_DEFINITIONS]] for i in (0, 1)
    )
    joints = rot.quat_to_rotvec(
        rot.get_relative_quats(rot.multiply_quats(parents, _REFERENCE_ROTATIONS), joint_rotations)
    ).reshape(len(canonical), -1)
    hips = canonical.get_rotation("hips")
    after = np.clip(np.arange(len(canonical)), 1, len(canonical) - 1)  # the first frame takes the second one's step
    before = np.maximum(after - 1, 0)
    positions = canonical.positions[:, [ROLE_INDEX[role] for role in _VELOCITY_ROLES]]
    linear_velocities = rot.rotate_vectors(
        rot.invert_quats(hips)[:, None], 4 * (positions[after] - positions[before])
    ).reshape(len(canonical), -1)
    angular_velocity = rot.quat_to_rotvec(rot.get_relative_quats(hips[before], hips[after]))
    features = np.concatenate(
        [
            joints[:, _ROTATION_AXIS_MASK],
            rot.quat_to_axis(rot.invert_quats(hips), Y_AXIS),
            angular_velocity,
            linear_velocities,
        ],
        axis=1,
    )
    return (features * part_mask_to_channel_mask(part_mask)).astype(np.float32)


def compute_flow_features(canonical: CanonicalMotion, part_mask: FloatArray) -> FloatArray:
    """Return the (frames, FLOW_CHANNELS) features of 30 fps motion.

    The contact channels are each foot's height and horizontal speed, at its ankle or its toes, whichever is less. Their
    logarithmic scale resolves the small values of a contact. They are zero if `part_mask` excludes the steps.
    """
    foot_roles = [[ROLE_INDEX[f"{side}_{part}"] for part in ("foot", "toes")] for side in SIDES]
    positions = canonical.positions[:, foot_roles]  # (frames, sides, joints, 3)
    ground = apply_minimum_filter(positions[..., 1].min(axis=1), FEATURE_RADIUS)
    heights = (positions[..., 1] - ground[:, None]).min(axis=2) / _CONTACT_HEIGHT_SCALE
    speeds = rot.compute_norm(differentiate(positions[..., ::2], MODEL_FPS, 2)).min(axis=2) / _CONTACT_SPEED_SCALE
    contacts = _CONTACT_GAIN * np.log1p(np.hstack([heights, speeds])) * part_mask[list(OPTIONAL_PARTS).index("steps")]
    return np.hstack([compute_features(canonical, part_mask), contacts.astype(np.float32)])


def compute_energy(windows: FloatArray) -> FloatArray:
    """Return the normalised log mean joint speed, about -1 to 1, of (..., frames, channels) `windows`.

    Speeds are differences over 0.2 s of smoothed motion, so that noise does not raise the energy.
    """
    smoothed = apply_mean_filter(np.moveaxis(windows[..., :_ROTATION_CHANNEL_COUNT], -2, 0), 3)
    speed = np.abs(smoothed[6:] - smoothed[:-6]).mean(axis=(0, -1))
    energy: FloatArray = (np.log(speed + 0.004) + 3.2) / 1.5
    return energy


def compute_conditions(windows: FloatArray, part_mask: FloatArray) -> FloatArray:
    """Return the (windows, CONDITION_COUNT) conditioning vectors of the flows: energy, then `part_mask`."""
    flags = np.broadcast_to(part_mask, (len(windows), len(OPTIONAL_PARTS)))
    return np.concatenate([compute_energy(windows)[:, None], flags], axis=1).astype(np.float32)


def get_window_starts(frame_count: int, stride: int = WINDOW_LENGTH // 2) -> IntArray:
    """Return the start indices of windows that cover `frame_count` frames. The last ends on the final frame."""
    last_start = max(frame_count - WINDOW_LENGTH, 0)
    return np.array([*range(0, last_start, stride), last_start])


def pad_features(features: FloatArray) -> FloatArray:
    """Pad `features` shorter than a window by odd reflection to a multiple of 8 frames, at least 16."""
    if len(features) >= WINDOW_LENGTH:
        return features
    padding = max(16, -(-len(features) // 8) * 8) - len(features)
    return np.pad(features, ((0, padding), (0, 0)), mode="reflect", reflect_type="odd")


# The 3-vector inputs of the fault network, which labels each frame of each signal with `FAULT_KINDS`.
SIGNALS = tuple(
    dict.fromkeys(name.rpartition(".")[0] for name in CHANNELS if ".up." not in name and "foot.step" not in name)
)
SIGNAL_ROLES = tuple(signal.partition(".")[0] for signal in SIGNALS)
FAULT_KINDS = ("pop", "jitter", "smoothing", "pose")
_SMOOTHING_AT_EVEN_ODDS, _SMOOTHING_STEEPNESS = 1.2, 2.0


def sigma_to_smoothing_label(sigma: float) -> float:
    """Return the training label for a Gaussian filter of `sigma` frames. Its logit is linear in log(sigma)."""
    return float(1 / (1 + (_SMOOTHING_AT_EVEN_ODDS / sigma) ** _SMOOTHING_STEEPNESS))


def logits_to_smoothing_sigma(logits: FloatArray) -> FloatArray:
    """Convert smoothing `logits` of the fault network to a Gaussian sigma in frames."""
    return _SMOOTHING_AT_EVEN_ODDS * np.exp(np.minimum(logits, 6) / _SMOOTHING_STEEPNESS)


# Roles without channels, mapped to the child role whose channels include their motion.
PROXY_ROLES = {"spine": "chest", "neck": "head", "left_shoulder": "left_upper_arm", "right_shoulder": "right_upper_arm"}
