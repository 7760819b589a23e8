"""The SOMA skeletons of Kimodo: 30 joints, or 77 with fingers. The rest pose is a T with Y up that faces +Z."""

from collections.abc import Iterator

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Skeleton

_SIDES = ("Left", "Right")
_TORSO_ROLES = {"Hips": "hips", "Spine1": "spine", "Chest": "chest", "Neck1": "neck", "Head": "head"}
_ARM_ROLES = {"Shoulder": "shoulder", "Arm": "upper_arm", "ForeArm": "lower_arm", "Hand": "hand"}
_LEG_ROLES = {"Leg": "upper_leg", "Shin": "lower_leg", "Foot": "foot", "ToeBase": "toes"}
_ROLES = _TORSO_ROLES | {
    side + name: f"{side.lower()}_{role}" for side in _SIDES for name, role in (_ARM_ROLES | _LEG_ROLES).items()
}
_FINGER_JOINT_COUNTS = {"Thumb": 3, "Index": 4, "Middle": 4, "Ring": 4, "Pinky": 4}  # without the tip


def _iterate_chains(is_detailed: bool) -> Iterator[list[str]]:
    """Yield chains of joint names in the order of the arrays. Each starts with the parent of its first joint."""
    yield ["Hips", "Spine1", "Spine2", "Chest", "Neck1", "Neck2", "Head", *["HeadEnd"] * is_detailed]
    yield from (["Head", name] for name in ("Jaw", "LeftEye", "RightEye"))
    for side in _SIDES:
        yield ["Chest", *(side + name for name in _ARM_ROLES)]
        for finger, count in _FINGER_JOINT_COUNTS.items() if is_detailed else (("Thumb", 0), ("Middle", 0)):
            yield [f"{side}Hand", *(f"{side}Hand{finger}{suffix}" for suffix in (*range(1, count + 1), "End"))]
    for side in _SIDES:
        yield ["Hips", *(side + name for name in (*_LEG_ROLES, *["ToeEnd"] * is_detailed))]


def _create_hierarchy(is_detailed: bool) -> tuple[tuple[str, ...], tuple[int, ...]]:
    names, parents = ["Hips"], [-1]
    for chain in _iterate_chains(is_detailed):
        names += chain[1:]
        parents += [names.index(name) for name in chain[:-1]]
    return tuple(names), tuple(parents)


SOMA_JOINTS = {30: _create_hierarchy(False), 77: _create_hierarchy(True)}  # names and parents by joint count


def create_soma_skeleton(offsets: FloatArray) -> Skeleton:
    """Return the skeleton with (30, 3) or (77, 3) `offsets` from each joint's parent, in metres."""
    names, parents = SOMA_JOINTS[len(offsets)]
    return Skeleton(
        names=names,
        parents=parents,
        rest_rotations=np.tile(rot.IDENTITY, (len(names), 1)),
        rest_positions=offsets.astype(np.float32),
        tip_offsets=np.zeros((len(names), 3), np.float32),
        declared_roles=tuple((role, names.index(name)) for name, role in _ROLES.items()),
    )
