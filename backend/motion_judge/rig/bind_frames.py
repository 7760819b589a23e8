"""Joint frames from the bind pose, on the axes of `joint_frames`.

The mesh is skinned to the bind pose, so a rotation away from it is visible even if it lasts the whole clip. The frames
of `joint_frames` come from the motion and absorb such a rotation; these do not.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.common.caching import cache_per_object
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Skeleton
from motion_judge.motion.kinematics import local_to_world
from motion_judge.rig.joint_frames import FORWARD, UP
from motion_judge.rig.roles import SIDES

# Limits of a pose that a character is modelled in, in degrees. T-poses, A-poses and relaxed poses are within them.
MAX_LEG_TILT = 35.0  # from straight down; CMU's rest pose splays the legs by 20
MAX_KNEE_BEND = 40.0
MAX_ELBOW_BEND = 60.0  # Unreal's A-pose bends the elbows by about 35
MAX_ARM_ELEVATION = 115.0  # from hanging
MAX_ASYMMETRY = 12.0  # between a segment and the mirror image of the other side's
MAX_NECK_TILT = 50.0  # of the line from the shoulders to the head
MAX_AXIS_SNAP = 20.0  # a torso this near a coordinate axis stands along that axis
MIN_HINGE_BEND = 15.0  # an elbow that is bent further shows its hinge axis


@dataclass(frozen=True, eq=False)
class BindPose:
    """A bind pose that is anatomically usable, rotated to stand along +Y and to face +Z."""

    rotations: FloatArray  # (bones, 4) world rotations on the rig's own bone axes
    positions: FloatArray  # (bones, 3) in the source's units
    frames: Mapping[str, FloatArray]  # (4,) world rotation of each mapped role's common axes
    up: FloatArray  # (3,) the direction in the source's world along which it stands

    def measure_sole_roll(self) -> float:
        """Return the degrees by which `frames` assumes that the left sole is rolled, along with a splayed leg."""
        return _compute_degrees(rot.rotate_vectors(self.frames.get("left_foot", rot.IDENTITY), UP), UP)

    def level_soles(self) -> "BindPose":
        """Return the same pose, interpreted as standing with flat soles however far the legs are splayed."""
        feet = {role: rot.IDENTITY for role in self.frames if role.endswith(("foot", "toes"))}
        return replace(self, frames={**self.frames, **feet})


def find_bind_pose(skeleton: Skeleton, bones: Mapping[str, int]) -> BindPose | None:
    """Return the bind pose of a humanoid whose roles are `bones`, or None unless it stands with straight limbs.

    It is computed once for all clips of a skeleton.
    """
    return _select_bind_pose(skeleton, tuple(bones.items()))


@cache_per_object
def _select_bind_pose(skeleton: Skeleton, roles: tuple[tuple[str, int], ...]) -> BindPose | None:
    bones = dict(roles)
    required_roles = [
        f"{side}_{part}_{limb}" for side in SIDES for part in ("upper", "lower") for limb in ("arm", "leg")
    ]
    if not bones.keys() >= set(required_roles):
        return None
    skin_pose = (
        _create_bind_pose(*local_to_world(skeleton.parents, *skeleton.bind_pose), bones) if skeleton.bind_pose else None
    )
    return skin_pose or _create_bind_pose(*skeleton.get_rest_transforms(), bones)


def _create_bind_pose(rotations: FloatArray, positions: FloatArray, bones: Mapping[str, int]) -> BindPose | None:
    to_body = _compute_body_rotation({role: positions[bone] for role, bone in bones.items()})
    rotations, positions = rot.multiply_quats(to_body, rotations), rot.rotate_vectors(to_body, positions)
    joints = {role: positions[bone] for role, bone in bones.items()}
    directions = {(side, limb): _get_limb_directions(joints, side, limb) for side in SIDES for limb in ("arm", "leg")}
    if not _is_usable(joints, directions):
        return None
    frames: dict[str, FloatArray] = dict.fromkeys(bones, rot.IDENTITY)
    for (side, limb), (upper, lower) in directions.items():
        upper_frame = rot.arc_to_quat(-UP, upper)
        if limb == "arm" and _compute_degrees(upper, lower) > MIN_HINGE_BEND:
            hinge = rot.normalize_vectors(rot.cross(lower, upper))
            upper_frame = rot.matrix_to_quat(np.stack([hinge, -upper, rot.cross(hinge, -upper)], axis=-1))
        lower_frame = rot.multiply_quats(rot.arc_to_quat(upper, lower), upper_frame)
        # A foot lies flat whatever the knee's bend, but rolls with a leg that is splayed.
        end_frame = lower_frame if limb == "arm" else rot.arc_to_quat(-UP, (upper + lower) * np.float32([1, 1, 0]))
        frames |= {f"{side}_upper_{limb}": upper_frame, f"{side}_lower_{limb}": lower_frame}
        frames |= {f"{side}_{part}": end_frame for part in (("hand",) if limb == "arm" else ("foot", "toes"))}
    return BindPose(
        rotations, positions, {role: frames[role] for role in bones}, rot.rotate_vectors(rot.invert_quats(to_body), UP)
    )


def _compute_degrees(a: FloatArray, b: FloatArray) -> float:
    """Return the angle between two (3,) directions. It is 90 if one has no length."""
    return float(np.degrees(np.arccos(np.clip(rot.normalize_vectors(a) @ rot.normalize_vectors(b), -1, 1))))


def _compute_body_rotation(joints: Mapping[str, FloatArray]) -> FloatArray:
    """Return the rotation that takes the torso's up direction to +Y and its left to +X."""
    shoulders, hips = (np.stack([joints[f"{side}_upper_{limb}"] for side in SIDES]) for limb in ("arm", "leg"))
    up = rot.normalize_vectors(shoulders.sum(axis=0) - hips.sum(axis=0))
    axis = (np.sign(up) * (np.abs(up) == np.abs(up).max())).astype(np.float32)
    up = axis if _compute_degrees(up, axis) < MAX_AXIS_SNAP else up
    forward = rot.normalize_vectors(rot.cross(hips[0] - hips[1] + shoulders[0] - shoulders[1], up))
    return rot.matrix_to_quat(np.stack([rot.cross(up, forward), up, forward]))


def _get_limb_directions(joints: Mapping[str, FloatArray], side: str, limb: str) -> FloatArray:
    """Return the (2, 3) unit directions of a limb's upper and lower segment. Without an end joint it is straight."""
    upper, lower = joints[f"{side}_upper_{limb}"], joints[f"{side}_lower_{limb}"]
    end = joints.get(f"{side}_{'hand' if limb == 'arm' else 'foot'}", 2 * lower - upper)
    return rot.normalize_vectors(np.stack([lower - upper, end - lower]))


def _is_usable(joints: Mapping[str, FloatArray], directions: Mapping[tuple[str, str], FloatArray]) -> bool:
    shoulder_center = (joints["left_upper_arm"] + joints["right_upper_arm"]) / 2
    if "head" in joints and _compute_degrees(joints["head"] - shoulder_center, UP) > MAX_NECK_TILT:
        return False
    if "left_toes" in joints and (joints["left_toes"] - joints.get("left_foot", joints["left_toes"])) @ FORWARD < 0:
        return False
    for limb, max_tilt, max_bend in (("arm", MAX_ARM_ELEVATION, MAX_ELBOW_BEND), ("leg", MAX_LEG_TILT, MAX_KNEE_BEND)):
        left, right = directions["left", limb], directions["right", limb] * np.float32([-1, 1, 1])
        if max(map(_compute_degrees, left, right)) > MAX_ASYMMETRY:
            return False
        if _compute_degrees(left[0], -UP) > max_tilt or _compute_degrees(left[0], left[1]) > max_bend:
            return False
    return True
