"""Injects the benchmark faults into a clip on its own skeleton, with SciPy and independently of the training code.

Each injector takes a Y-up clip of at least 3 s, a random generator, and a `scale` that multiplies the magnitudes below.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.motion.clip import Clip
from motion_judge.rig.mapping.mapper import map_rig
from motion_judge.rig.roles import LIMB_BY_ROLE

FAULT_DURATION_S, RAMP_DURATION_S = 1.5, 0.3  # the fault duration includes the ramps
SKATE_CM_S, PENETRATION_CM, FLOATING_CM = 40.0, 10.0, 18.0
POP_DEG, JITTER_DEG, TWIST_DEG, KNEE_DEG = 30.0, 3.0, 170.0, 35.0
FREEZE_S = 0.5


@dataclass(frozen=True)
class CorruptedExcerpt:
    clip: Clip
    start: int  # sample indices, inclusive
    end: int
    limb: str | None = None  # None if the fault affects the whole body


FaultInjector = Callable[[Clip, Generator, float], CorruptedExcerpt]


def _rotate_bone(clip: Clip, bone: int, rotvecs: FloatArray) -> Clip:
    """Rotate `bone` about its local axes by `rotvecs`, of shape (samples, 3), in radians."""
    rotations = clip.rotations.copy()
    rotated = Rotation.from_quat(rotations[:, bone], scalar_first=True) * Rotation.from_rotvec(rotvecs)
    rotations[:, bone] = rotated.as_quat(scalar_first=True)
    return replace(clip, rotations=rotations)


def _translate_body(clip: Clip, offsets_cm: FloatArray) -> Clip:
    """Translate the whole body by `offsets_cm`, of shape (samples, 3).

    A clip whose leg length is not between 50 and 130 units is assumed to have 85 cm legs.
    """
    bones = map_rig(clip).bones
    leg = clip.get_world_transforms([bones[f"left_{part}"] for part in ("upper_leg", "lower_leg", "foot")])[1][0]
    leg_length = np.linalg.norm(np.diff(leg, axis=0), axis=1).sum()
    positions = clip.positions.copy()
    positions[:, np.array(clip.skeleton.parents) < 0] += offsets_cm[:, None] * (
        1 if 50 < leg_length < 130 else leg_length / 85
    )
    return replace(clip, positions=positions)


def _draw_interval(clip: Clip, rng: Generator, seconds: float = FAULT_DURATION_S) -> tuple[int, int, FloatArray]:
    """Return (start, end, envelope) for a random interval that is at least 0.25 s from both ends of `clip`.

    The envelope has the shape (samples,), and ramps between 0 and 1 inside the interval.
    """
    length, margin = round(seconds * clip.fps), round(0.25 * clip.fps)
    start = int(rng.integers(margin, len(clip) - length - margin + 1))
    samples_since_start = np.arange(len(clip)) - start
    ramp = np.clip(
        np.minimum(samples_since_start + 1, length - samples_since_start) / (RAMP_DURATION_S * clip.fps), 0, 1
    )
    return start, start + length - 1, (1 - np.cos(np.pi * ramp)) / 2


def _draw_unit_vectors(rng: Generator, count: int) -> FloatArray:
    vectors = rng.normal(size=(count, 3))
    directions: FloatArray = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return directions


def _draw_joint(clip: Clip, rng: Generator, role_suffixes: tuple[str, ...] = ("",)) -> tuple[str, int]:
    """Return a random (role, bone index) whose role ends with one of `role_suffixes`. Toes are excluded."""
    bones = map_rig(clip).bones
    role = str(rng.choice([role for role in bones if role.endswith(role_suffixes) and not role.endswith("toes")]))
    return role, bones[role]


def inject_foot_skate(clip: Clip, rng: Generator, scale: float = 1.0) -> CorruptedExcerpt:
    start, end, envelope = _draw_interval(clip, rng)
    angle = rng.uniform(0, 2 * np.pi)
    path = np.cumsum(envelope)[:, None] / clip.fps * SKATE_CM_S * scale * [np.cos(angle), 0, np.sin(angle)]
    return CorruptedExcerpt(_translate_body(clip, path), start, end)


def inject_ground_penetration(clip: Clip, rng: Generator, scale: float = 1.0) -> CorruptedExcerpt:
    start, end, envelope = _draw_interval(clip, rng)
    return CorruptedExcerpt(_translate_body(clip, envelope[:, None] * [0, -PENETRATION_CM * scale, 0]), start, end)


def inject_floating(clip: Clip, rng: Generator, scale: float = 1.0) -> CorruptedExcerpt:
    return inject_ground_penetration(clip, rng, -scale * FLOATING_CM / PENETRATION_CM)


def inject_pop(clip: Clip, rng: Generator, scale: float = 1.0) -> CorruptedExcerpt:
    frame, _, _ = _draw_interval(clip, rng, 1 / clip.fps)
    role, bone = _draw_joint(clip, rng)
    rotvecs = (np.arange(len(clip)) == frame)[:, None] * _draw_unit_vectors(rng, 1) * np.radians(POP_DEG * scale)
    return CorruptedExcerpt(_rotate_bone(clip, bone, rotvecs), frame, frame, LIMB_BY_ROLE[role])


def inject_jitter(clip: Clip, rng: Generator, scale: float = 1.0) -> CorruptedExcerpt:
    """Add independent random rotations to one joint on each frame, with an RMS angle of `JITTER_DEG * scale`."""
    start, end, envelope = _draw_interval(clip, rng)
    role, bone = _draw_joint(clip, rng)
    rotvecs = envelope[:, None] * rng.normal(0, np.radians(JITTER_DEG * scale) / np.sqrt(3), (len(clip), 3))
    return CorruptedExcerpt(_rotate_bone(clip, bone, rotvecs), start, end, LIMB_BY_ROLE[role])


def inject_freeze(clip: Clip, rng: Generator, scale: float = 1.0) -> CorruptedExcerpt:
    start, end, _ = _draw_interval(clip, rng, FREEZE_S * scale)
    sample_indices = np.arange(len(clip))
    sample_indices[start : end + 1] = start
    return CorruptedExcerpt(
        replace(clip, rotations=clip.rotations[sample_indices], positions=clip.positions[sample_indices]), start, end
    )


def inject_twist(clip: Clip, rng: Generator, scale: float = 1.0) -> CorruptedExcerpt:
    """Twist a hand, a foot or the head about its long axis by `TWIST_DEG * scale`."""
    start, end, envelope = _draw_interval(clip, rng)
    role, bone = _draw_joint(clip, rng, ("hand", "foot", "head"))
    toes = map_rig(clip).bones.get(role.replace("foot", "toes")) if "foot" in role else None
    world_rotations, world_positions = clip.get_world_transforms()
    if toes is None:  # use the mean direction from the parent joint
        parent_bone = map_rig(clip).bones[
            role.replace("hand", "lower_arm").replace("foot", "lower_leg").replace("head", "chest")
        ]
        directions = world_positions[:, bone] - world_positions[:, parent_bone]
    else:
        directions = world_positions[:, toes] - world_positions[:, bone]
    axis = Rotation.from_quat(world_rotations[:, bone], scalar_first=True).inv().apply(directions).mean(axis=0)
    angle = np.radians(TWIST_DEG * scale) * rng.choice([-1, 1])
    return CorruptedExcerpt(
        _rotate_bone(clip, bone, envelope[:, None] * angle * axis / np.linalg.norm(axis)),
        start,
        end,
        LIMB_BY_ROLE[role],
    )


def inject_knee_hyperextension(clip: Clip, rng: Generator, scale: float = 1.0) -> CorruptedExcerpt:
    start, end, envelope = _draw_interval(clip, rng)
    role, knee = _draw_joint(clip, rng, ("lower_leg",))
    bones, side = map_rig(clip).bones, role.partition("_")[0]
    world_rotations, world_positions = clip.get_world_transforms(
        [bones[f"{side}_upper_leg"], knee, bones[f"{side}_foot"], bones["left_upper_leg"], bones["right_upper_leg"]]
    )
    thigh, shin = (
        segment / np.linalg.norm(segment, axis=1, keepdims=True)
        for segment in np.diff(world_positions[:, :3], axis=1).swapaxes(0, 1)
    )
    world_to_knee = Rotation.from_quat(world_rotations[:, 1], scalar_first=True).inv()
    bends = world_to_knee.apply(np.cross(thigh, shin))
    hip_axis = world_to_knee.apply(world_positions[:, 3] - world_positions[:, 4]).mean(axis=0)
    hinge = bends.mean(axis=0) * np.sign(bends.mean(axis=0) @ hip_axis) + 0.02 * hip_axis / np.linalg.norm(hip_axis)
    hinge /= np.linalg.norm(hinge)
    flexion = np.arctan2(bends @ hinge, (thigh * shin).sum(axis=1))
    rotvecs = (envelope * (-np.radians(KNEE_DEG * scale) - flexion))[:, None] * hinge
    return CorruptedExcerpt(_rotate_bone(clip, knee, rotvecs), start, end, LIMB_BY_ROLE[role])


def inject_splice(clip: Clip, rng: Generator, scale: float = 1.0) -> CorruptedExcerpt:
    """Cut to the clip's most different pose, and keep the horizontal root position continuous."""
    frame, _, _ = _draw_interval(clip, rng, 1 / clip.fps)
    bones = map_rig(clip).bones
    poses = clip.rotations[:, [bone for role, bone in bones.items() if role != "hips"]]
    target_frame = int(np.abs((poses * poses[frame]).sum(axis=2)).sum(axis=1)[: -round(0.5 * clip.fps)].argmin())
    sample_indices = np.r_[np.arange(frame), np.arange(target_frame, len(clip))]
    hips = clip.get_world_transforms([bones["hips"]])[1][:, 0]
    positions = clip.positions[sample_indices]
    positions[frame:, np.array(clip.skeleton.parents) < 0] += (hips[frame] - hips[target_frame]) * to_float32([1, 0, 1])
    return CorruptedExcerpt(
        replace(clip, rotations=clip.rotations[sample_indices], positions=positions), frame - 1, frame
    )


def smooth_clip(clip: Clip, sigma_s: float) -> Clip:
    """Apply a Gaussian filter with a standard deviation of `sigma_s` seconds to every channel."""
    rotations = clip.rotations.copy()
    for index in range(1, len(clip)):
        rotations[index] *= np.sign((rotations[index] * rotations[index - 1]).sum(axis=1, keepdims=True) + 1e-12)
    rotations, positions = (
        gaussian_filter1d(values, sigma_s * clip.fps, axis=0, mode="nearest") for values in (rotations, clip.positions)
    )
    return replace(clip, rotations=rotations / np.linalg.norm(rotations, axis=2, keepdims=True), positions=positions)


def add_rotation_noise(clip: Clip, rng: Generator, degrees: float = 5.0) -> Clip:
    """Add independent random rotations with an RMS angle of `degrees` to every joint on every frame."""
    clean_rotations = Rotation.from_quat(clip.rotations.reshape(-1, 4), scalar_first=True)
    noise = Rotation.from_rotvec(rng.normal(0, np.radians(degrees) / np.sqrt(3), (len(clean_rotations), 3)))
    rotations = (clean_rotations * noise).as_quat(scalar_first=True).reshape(clip.rotations.shape)
    return replace(clip, rotations=rotations.astype(np.float32))


# The injector and the expected check for each fault kind.
FAULTS: dict[str, tuple[FaultInjector, str]] = {
    "skate": (inject_foot_skate, "foot_skate"),
    "sink": (inject_ground_penetration, "ground_penetration"),
    "hover": (inject_floating, "floating"),
    "pop": (inject_pop, "pop"),
    "jitter": (inject_jitter, "jitter"),
    "freeze": (inject_freeze, "freeze"),
    "twist": (inject_twist, "joint_limit"),
    "knee": (inject_knee_hyperextension, "joint_limit"),
    "splice": (inject_splice, "pop"),
}
