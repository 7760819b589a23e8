"""Injects faults of the pose into a Y-up clip, with SciPy and with none of the checks' joint frames.

Each kind is applied over the whole clip, or over an envelope of shape (samples,) from 0 to 1.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.motion.clip import Clip
from motion_judge.rig.mapping.mapper import map_rig

PoseFault = Callable[[Clip, str, FloatArray], Clip | None]  # (clip, side, envelope); None if the rig lacks the bone

_NEXT_PART = {
    "shoulder": "upper_arm",
    "upper_arm": "lower_arm",
    "lower_arm": "hand",
    "upper_leg": "lower_leg",
    "lower_leg": "foot",
    "foot": "toes",
}
_TORSO_PARTS = ("hips", "spine", "chest", "neck", "head")


def _find_bone(clip: Clip, side: str, part: str) -> int | None:
    return map_rig(clip).bones.get(part if part in _TORSO_PARTS else f"{side}_{part}")


def _to_scipy(quats: FloatArray) -> Rotation:
    return Rotation.from_quat(quats, scalar_first=True)


def _get_world_axis(clip: Clip, side: str, part: str, axis: str) -> FloatArray:
    """Return (samples, 3) directions: along the bone, the hips' left, the hips' forward, or up."""
    bones, positions = map_rig(clip).bones, clip.get_world_transforms()[1]
    left = positions[:, bones["left_upper_leg"]] - positions[:, bones["right_upper_leg"]]
    if axis == "along":
        part = {"hand": "lower_arm", "toes": "foot"}.get(part, part)
        if f"{side}_{_NEXT_PART[part]}" in bones:
            return positions[:, bones[f"{side}_{_NEXT_PART[part]}"]] - positions[:, bones[f"{side}_{part}"]]
    if axis == "left":
        return left
    if axis == "up":
        return np.tile([0.0, 1.0, 0.0], (len(clip), 1))
    return np.cross(left, [0, 1, 0]) * (1 if side == "left" else -1)  # a positive angle abducts either side


def make_rotation_fault(part: str, axis: str, degrees: float) -> PoseFault:
    """Return the fault that adds a constant rotation in the bone's own frame."""

    def inject(clip: Clip, side: str, envelope: FloatArray) -> Clip | None:
        if (bone := _find_bone(clip, side, part)) is None:
            return None
        to_local = _to_scipy(clip.get_world_transforms([bone])[0][:, 0]).inv()
        direction = to_local.apply(_get_world_axis(clip, side, part, axis)).mean(axis=0)
        rotvecs = np.outer(envelope * np.radians(degrees), direction / np.linalg.norm(direction))
        rotations = clip.rotations.copy()
        rotations[:, bone] = (_to_scipy(rotations[:, bone]) * Rotation.from_rotvec(rotvecs)).as_quat(scalar_first=True)
        return replace(clip, rotations=rotations)

    return inject


def make_spin_fault(part: str, seconds: float) -> PoseFault:
    """Return the fault that twists a bone by a full turn in the middle of the clip."""

    def inject(clip: Clip, side: str, envelope: FloatArray) -> Clip | None:
        ramp = np.clip((np.arange(len(clip)) - len(clip) / 2) / (seconds * clip.fps), 0, 1)
        return make_rotation_fault(part, "up" if part in _TORSO_PARTS else "along", 360)(clip, side, ramp)

    return inject


def make_stretch_fault(part: str, factor: float) -> PoseFault:
    """Return the fault that multiplies a joint's offset from its parent."""

    def inject(clip: Clip, side: str, envelope: FloatArray) -> Clip | None:
        if (bone := _find_bone(clip, side, part)) is None:
            return None
        positions = clip.positions.copy()
        positions[:, bone] *= (1 + (factor - 1) * envelope)[:, None]
        return replace(clip, positions=positions)

    return inject


def make_scale_fault(part: str, factor: float) -> PoseFault:
    """Return the fault that scales a bone that has no mapped child."""

    def inject(clip: Clip, side: str, envelope: FloatArray) -> Clip | None:
        bone = _find_bone(clip, side, part)
        return None if bone is None else replace(clip, scales={bone: to_float32(np.outer(factor**envelope, [1, 1, 1]))})

    return inject


def make_offset_fault(part: str, leg_lengths: float, is_noise: bool = False) -> PoseFault:
    """Return the fault that moves a joint off its parent, by a constant or by white noise."""

    def inject(clip: Clip, side: str, envelope: FloatArray) -> Clip | None:
        if (bone := _find_bone(clip, side, part)) is None:
            return None
        leg = sum(np.linalg.norm(_get_world_axis(clip, side, f"{half}_leg", "along")[0]) for half in ("upper", "lower"))
        offsets = np.random.default_rng(len(clip)).normal(size=(len(clip), 3)) if is_noise else np.sqrt([1 / 3] * 3)
        positions = clip.positions.copy()
        positions[:, bone] += envelope[:, None] * offsets * leg * leg_lengths
        return replace(clip, positions=positions)

    return inject


def make_rest_pose_fault(*parts: str) -> PoseFault:
    """Return the fault that leaves bones in the rest pose."""

    def inject(clip: Clip, side: str, envelope: FloatArray) -> Clip:
        rotations = clip.rotations.copy()
        for bone in (bone for part in parts if (bone := _find_bone(clip, side, part)) is not None):
            posed = _to_scipy(rotations[:, bone])
            to_rest = (posed.inv() * _to_scipy(clip.skeleton.rest_rotations[bone])).as_rotvec()
            rotations[:, bone] = (posed * Rotation.from_rotvec(to_rest * envelope[:, None])).as_quat(scalar_first=True)
        return replace(clip, rotations=rotations)

    return inject


def make_tilt_fault(axis: str, degrees: float) -> PoseFault:
    """Return the fault that rotates the whole motion about its first position, in a format whose up axis is Y."""

    def inject(clip: Clip, side: str, envelope: FloatArray) -> Clip:
        direction = _get_world_axis(clip, side, "hips", axis)[0]
        rotation = Rotation.from_rotvec(direction / np.linalg.norm(direction) * np.radians(degrees))
        rotations, positions = clip.rotations.copy(), clip.positions.copy()
        rotations[:, 0] = (rotation * _to_scipy(rotations[:, 0])).as_quat(scalar_first=True)
        positions[:, 0] = rotation.apply(positions[:, 0] - positions[0, 0]) + positions[0, 0]
        return replace(clip, rotations=rotations, positions=positions, up_axis="y")

    return inject


def make_rotvec_fault(parts: tuple[str, ...], edit: Callable[[FloatArray], FloatArray]) -> PoseFault:
    """Return the fault that applies `edit` to each bone's (samples, 3) rotation vectors from the rest pose."""

    def inject(clip: Clip, side: str, envelope: FloatArray) -> Clip:
        rotations = clip.rotations.copy()
        for bone in (bone for part in parts if (bone := _find_bone(clip, side, part)) is not None):
            rest = _to_scipy(clip.skeleton.rest_rotations[bone])
            rotvecs = (rest.inv() * _to_scipy(rotations[:, bone])).as_rotvec()
            edited = Rotation.from_rotvec(rotvecs + envelope[:, None] * (edit(rotvecs) - rotvecs))
            rotations[:, bone] = (rest * edited).as_quat(scalar_first=True)
        return replace(clip, rotations=rotations)

    return inject


def make_swap_fault(*parts: str) -> PoseFault:
    """Return the fault that gives each bone the rotation of its counterpart, without mirroring it."""

    def inject(clip: Clip, side: str, envelope: FloatArray) -> Clip | None:
        left, right = ([_find_bone(clip, part_side, part) for part in parts] for part_side in ("left", "right"))
        if None in left + right:
            return None
        rotations = clip.rotations.copy()
        rotations[:, np.array(left + right)] = clip.rotations[:, np.array(right + left)]
        return replace(clip, rotations=rotations)

    return inject


# Each kind, and whether it is also applied to a part of a clip. The checks were written with these in view.
DEVELOPMENT_FAULTS: dict[str, tuple[PoseFault, bool]] = {
    "Head turned 170°": (make_rotation_fault("head", "up", 170), True),
    "Chest turned 110°": (make_rotation_fault("chest", "up", 110), True),
    "Spine bent back 70°": (make_rotation_fault("spine", "left", -70), True),
    "Clavicle raised 60°": (make_rotation_fault("shoulder", "forward", 60), False),
    "Upper arm twisted 170°": (make_rotation_fault("upper_arm", "along", 170), True),
    "Hand twisted 175°": (make_rotation_fault("hand", "along", 175), True),
    "Thigh twisted 120°": (make_rotation_fault("upper_leg", "along", 120), True),
    "Knee bent sideways 60°": (make_rotation_fault("lower_leg", "forward", 60), True),
    "Sole facing up": (make_rotation_fault("foot", "along", 180), True),
    "Foot rolled 60°": (make_rotation_fault("foot", "along", 60), False),
    "Toes bent up 90°": (make_rotation_fault("toes", "left", -90), False),
    "Forearm 3 times as long": (make_stretch_fault("hand", 3), True),
    "Head 40 cm off the neck": (make_offset_fault("head", 0.47), True),
    "Head scaled by 3": (make_scale_fault("head", 3), True),
    "Arm in the rest pose": (make_rest_pose_fault("upper_arm", "lower_arm", "hand"), False),
    "Upper arm spins in 0.17 s": (make_spin_fault("upper_arm", 0.17), False),
    "Root shakes by 2 cm": (make_offset_fault("hips", 0.024, is_noise=True), True),
    "Upside down": (make_tilt_fault("left", 180), False),
    "Rolled 30°": (make_tilt_fault("forward", 30), False),
    "Neck bent sideways 90°": (make_rotation_fault("neck", "forward", 90), True),
    "Head bent back 120°": (make_rotation_fault("head", "left", -120), True),
    "Thigh swung out 110°": (make_rotation_fault("upper_leg", "forward", 110), True),
    "Foot pointing backwards": (make_rotation_fault("foot", "up", 180), True),
    "Wrist folded 140°": (make_rotation_fault("hand", "left", 140), True),
    "Shin a fifth as long": (make_stretch_fault("foot", 0.2), True),
    "Hand scaled to a fifth": (make_scale_fault("hand", 0.2), True),
    "Arm 25 cm off the shoulder": (make_offset_fault("upper_arm", 0.3), True),
    "Leg rotations negated": (make_rotvec_fault(("upper_leg", "lower_leg"), np.negative), False),
    "Arm rotation axes permuted": (
        make_rotvec_fault(("upper_arm", "lower_arm"), lambda v: np.roll(v, 1, axis=1)),
        False,
    ),
    "Left and right arms swapped": (make_swap_fault("upper_arm", "lower_arm", "hand"), False),
    "Leg in the rest pose": (make_rest_pose_fault("upper_leg", "lower_leg", "foot", "toes"), False),
    "Pitched forward 90°": (make_tilt_fault("left", 90), False),
}

# Written after the checks were frozen. Do not tune a check on these; move a kind to the table above if you do.
HOLDOUT_FAULTS: dict[str, tuple[PoseFault, bool]] = {
    "Spine bent sideways 75°": (make_rotation_fault("spine", "forward", 75), True),
    "Neck turned 130°": (make_rotation_fault("neck", "up", 130), True),
    "Head tilted sideways 100°": (make_rotation_fault("head", "forward", -100), True),
    "Clavicle swung 100°": (make_rotation_fault("shoulder", "up", 100), True),
    "Forearm twisted 180°": (make_rotation_fault("lower_arm", "along", 180), True),
    "Thigh swung back 110°": (make_rotation_fault("upper_leg", "left", 110), True),
    "Shin twisted 100°": (make_rotation_fault("lower_leg", "along", 100), True),
    "Foot bent up 100°": (make_rotation_fault("foot", "left", -100), True),
    "Thigh twice as long": (make_stretch_fault("lower_leg", 2), True),
    "Foot scaled by 2.5": (make_scale_fault("foot", 2.5), True),
    "Chest 30 cm off the spine": (make_offset_fault("chest", 0.35), True),
    "Hand shakes by 4 cm": (make_offset_fault("hand", 0.047, is_noise=True), True),
    "Shin spins in 0.3 s": (make_spin_fault("lower_leg", 0.3), False),
    "Leg rotations tripled": (make_rotvec_fault(("upper_leg", "lower_leg", "foot"), lambda v: 3 * v), False),
    "Shin rotation negated": (make_rotvec_fault(("lower_leg",), np.negative), False),
    "Pitched backwards 40°": (make_tilt_fault("left", -40), False),
}
