"""A reference retargeter built on SciPy. It uses fixed bone maps, and no product code except `Clip` and `Skeleton`.

Each mapped bone has an anatomical frame: X points left, Y along the bone towards the torso, and Z forward. Retargeting
gives the target's bones the anatomical frames of the source.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.motion.clip import Clip, Skeleton

X, Y, Z = np.eye(3)
SIDES = ("left", "right")
TORSO_ROLES = ("hips", "spine", "chest", "neck", "head")
LIMBS = {
    f"{side}_{limb}": [f"{side}_{part}" for part in parts]
    for side in SIDES
    for limb, parts in (("arm", ("upper_arm", "lower_arm", "hand")), ("leg", ("upper_leg", "lower_leg", "foot")))
}


@dataclass(frozen=True)
class AnatomicalMotion:
    """Rig-independent Y-up motion. Lengths are in leg lengths, and the ankle of a flat foot is at height 0."""

    frames: dict[str, Rotation]  # each role's anatomical frame in the world, over time
    root: FloatArray  # (samples, 3) between the hip joints
    ankles: dict[str, FloatArray]  # by side, (samples, 3)
    fps: float

    def __len__(self) -> int:
        return len(self.root)

    def replace_frames(self, **frames: Rotation) -> "AnatomicalMotion":
        return replace(self, frames=self.frames | frames)


def normalize_vectors(vectors: FloatArray) -> FloatArray:
    normalized: FloatArray = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return normalized


def build_frame(up: FloatArray, left: FloatArray) -> Rotation:
    """Return the rotation whose Y axis is `up` and whose X axis is closest to `left`."""
    up, forward = np.broadcast_arrays(normalize_vectors(up), normalize_vectors(np.cross(left, up)))
    return Rotation.from_matrix(np.stack([np.cross(up, forward), up, forward], axis=-1))


def _compute_world_transforms(
    parents: Sequence[int], quats: FloatArray, offsets: FloatArray
) -> tuple[list[Rotation], list[FloatArray]]:
    world_rotations: list[Rotation] = []
    world_positions: list[FloatArray] = []
    for bone, parent in enumerate(parents):
        local, offset = Rotation.from_quat(quats[..., bone, :], scalar_first=True), offsets[..., bone, :].astype(float)
        world_rotations.append(local if parent < 0 else world_rotations[parent] * local)
        world_positions.append(
            offset if parent < 0 else world_positions[parent] + world_rotations[parent].apply(offset)
        )
    return world_rotations, world_positions


def _resolve_bone_indices(skeleton: Skeleton, bone_map: Mapping[str, Sequence[str]]) -> dict[str, int]:
    return {role: skeleton.names.index(names[0]) for role, names in bone_map.items() if names[0] != "-"}


def _compute_torso_axes(role_positions: Mapping[str, FloatArray]) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the unit up vector, and the right-to-left vectors across the hips and across the shoulders."""
    up = (
        role_positions["left_upper_arm"]
        + role_positions["right_upper_arm"]
        - role_positions["left_upper_leg"]
        - role_positions["right_upper_leg"]
    )
    return (
        normalize_vectors(up),
        role_positions["left_upper_leg"] - role_positions["right_upper_leg"],
        role_positions["left_upper_arm"] - role_positions["right_upper_arm"],
    )


def _measure_leg_length(role_positions: Mapping[str, FloatArray]) -> float:
    return float(
        np.linalg.norm(np.diff([role_positions[role] for role in LIMBS["left_leg"]], axis=0), axis=-1)
        .sum(axis=0)
        .mean()
    )


def extract_anatomical_motion(clip: Clip, bone_map: Mapping[str, Sequence[str]]) -> AnatomicalMotion:
    """Extract the anatomical frames of a Y-up clip.

    The rest pose may be arbitrary, so each bone's axes are calibrated on the samples closest to a neutral pose.
    """
    world_rotations, world_positions = _compute_world_transforms(clip.skeleton.parents, clip.rotations, clip.positions)
    bones = _resolve_bone_indices(clip.skeleton, bone_map)
    role_positions = {role: world_positions[bone] for role, bone in bones.items()}
    bone_rotations = {role: world_rotations[bone] for role, bone in bones.items()}

    def align_to_frames(role: str, frames: Rotation, sample_indices: IntArray) -> Rotation:
        return bone_rotations[role] * (bone_rotations[role][sample_indices].inv() * frames[sample_indices]).mean()

    up, hips, shoulders = _compute_torso_axes(role_positions)
    thighs = sum(
        normalize_vectors(role_positions[f"{side}_upper_leg"] - role_positions[f"{side}_lower_leg"]) for side in SIDES
    )
    neutrality = 2 * up[:, 1] + np.sum(normalize_vectors(hips) * normalize_vectors(shoulders) + thighs * up / 2, axis=1)
    neutral_samples = np.argsort(-neutrality)[: len(clip) // 3]
    frames = {
        role: align_to_frames(role, build_frame(up, hips if role in TORSO_ROLES[:2] else shoulders), neutral_samples)
        for role in TORSO_ROLES
    }
    ankle_heights = []
    for limb, (upper, lower, end) in LIMBS.items():
        upper_direction, lower_direction = (
            normalize_vectors(role_positions[upper] - role_positions[lower]),
            normalize_vectors(role_positions[lower] - role_positions[end]),
        )
        bend = np.cross(upper_direction, lower_direction) * (1 if limb.endswith("leg") else -1)
        frames[upper] = build_frame(
            upper_direction, bone_rotations[upper].apply(bone_rotations[upper].inv().apply(bend).mean(axis=0))
        )
        frames[lower] = build_frame(lower_direction, frames[upper].apply(X))
        if limb.endswith("arm"):
            mean_offset = (frames[lower].inv() * bone_rotations[end]).mean()
            frames[end] = bone_rotations[end] * mean_offset.inv()
            continue
        contact_cost = (
            np.linalg.norm(np.gradient(role_positions[end], axis=0), axis=1) * clip.fps / 10 + role_positions[end][:, 1]
        )
        contact_samples = np.argsort(contact_cost)[: len(clip) // 10]
        toes = end.replace("foot", "toes")
        left = (
            np.cross(Y, role_positions[toes] - role_positions[end])
            if toes in role_positions
            else frames[lower].apply(X)
        )
        frames[end] = align_to_frames(end, build_frame(Y, left), contact_samples)
        ankle_heights.append(role_positions[end][contact_samples, 1].mean())
    floor, leg_length = min(ankle_heights) * Y, _measure_leg_length(role_positions)
    root = (role_positions["left_upper_leg"] + role_positions["right_upper_leg"]) / 2
    return AnatomicalMotion(
        frames,
        (root - floor) / leg_length,
        {side: (role_positions[f"{side}_foot"] - floor) / leg_length for side in SIDES},
        clip.fps,
    )


class TargetRig:
    """A skeleton whose rest pose is upright, with approximately straight limbs."""

    def __init__(self, skeleton: Skeleton, bone_map: Mapping[str, Sequence[str]]) -> None:
        self.skeleton, self.bones = skeleton, _resolve_bone_indices(skeleton, bone_map)
        world_rotations, world_positions = _compute_world_transforms(
            skeleton.parents, skeleton.rest_rotations, skeleton.rest_positions
        )
        self.rest_positions_by_role = role_positions = {
            role: world_positions[bone] for role, bone in self.bones.items()
        }
        up, hips, _ = _compute_torso_axes(role_positions)
        self.from_y_up = Rotation.from_rotvec(X * np.pi / 2 * (up[2] > 0.7))
        torso_frame = build_frame(up, hips)
        frames = dict.fromkeys((role for role in TORSO_ROLES if role in role_positions), torso_frame)
        for limb, (upper, lower, end) in LIMBS.items():
            left = np.cross(role_positions[upper] - role_positions[end], torso_frame.apply(Z))
            frames[upper] = build_frame(role_positions[upper] - role_positions[lower], left)
            frames[lower] = frames[end] = build_frame(role_positions[lower] - role_positions[end], left)
            if limb.endswith("leg"):
                foot_up = normalize_vectors(
                    self.from_y_up.apply(Y)
                    - normalize_vectors(left) * (normalize_vectors(left) @ self.from_y_up.apply(Y))
                )
                toe_offset = (
                    role_positions.get(end.replace("foot", "toes"), role_positions[end] + torso_frame.apply(Z))
                    - role_positions[end]
                )
                frames[end] = build_frame(foot_up, np.cross(foot_up, toe_offset))
                toe_drop = -float(toe_offset @ foot_up)
        self.leg_length = _measure_leg_length(role_positions)
        self.ankle_height = (
            toe_drop + 0.025 * self.leg_length if "left_toes" in role_positions else 0.09 * self.leg_length
        )
        self._offsets = {
            self.bones[role]: frame.inv() * world_rotations[self.bones[role]] for role, frame in frames.items()
        }
        self._roles = {self.bones[role]: role for role in frames}

    def _compute_pose(self, motion: AnatomicalMotion) -> tuple[FloatArray, dict[str, FloatArray]]:
        """Return the local quaternions in a Y-up world, and the position of each role relative to the first bone."""
        skeleton, sample_count = self.skeleton, len(motion)
        quats = np.tile(skeleton.rest_rotations, (sample_count, 1, 1)).astype(float)
        rest = _compute_world_transforms(skeleton.parents, skeleton.rest_rotations, skeleton.rest_positions)[0]
        hips = self.bones["hips"]
        world_rotations: list[Rotation] = []
        for bone, parent in enumerate(skeleton.parents):
            if bone in self._roles:
                world_rotations.append(motion.frames[self._roles[bone]] * self._offsets[bone])
            elif parent < 0:  # a root above the hips follows them rigidly
                world_rotations.append(motion.frames["hips"] * (self._offsets[hips] * rest[hips].inv() * rest[bone]))
            else:
                world_rotations.append(
                    world_rotations[parent] * Rotation.from_quat(skeleton.rest_rotations[bone], scalar_first=True)
                )
                continue
            quats[:, bone] = (
                world_rotations[-1] if parent < 0 else world_rotations[parent].inv() * world_rotations[-1]
            ).as_quat(scalar_first=True)
        world_positions = _compute_world_transforms(
            skeleton.parents, quats, np.tile(skeleton.rest_positions, (sample_count, 1, 1))
        )[1]
        return quats, {role: world_positions[bone] - world_positions[0] for role, bone in self.bones.items()}

    def fit_hip_height(self, motion: AnatomicalMotion) -> AnatomicalMotion:
        """Offset the hip height by a constant, so that this rig's feet reach the floor."""
        role_positions = self._compute_pose(motion)[1]
        root = (role_positions["left_upper_leg"] + role_positions["right_upper_leg"]) / 2
        target_heights = np.min(
            [(role_positions[f"{side}_foot"] - root)[:, 1] / self.leg_length for side in SIDES], axis=0
        )
        source_heights = np.min([(motion.ankles[side] - motion.root)[:, 1] for side in SIDES], axis=0)
        return replace(motion, root=motion.root + Y * np.median(source_heights - target_heights))

    def lock_feet(self, motion: AnatomicalMotion) -> AnatomicalMotion:
        """Move each ankle to the source's position with two-bone IK, preserving the knee's direction."""
        role_positions = self._compute_pose(motion)[1]
        shift = (
            motion.root * self.leg_length - (role_positions["left_upper_leg"] + role_positions["right_upper_leg"]) / 2
        )
        for side in SIDES:
            upper, lower, end = LIMBS[f"{side}_leg"]
            thigh, shin = (
                np.linalg.norm(self.rest_positions_by_role[a] - self.rest_positions_by_role[b])
                for a, b in ((upper, lower), (lower, end))
            )
            ankle_to_hip = role_positions[upper] + shift - motion.ankles[side] * self.leg_length
            extension = np.minimum(np.linalg.norm(ankle_to_hip, axis=1), 0.9999 * (thigh + shin))
            limb_frame = build_frame(ankle_to_hip, motion.frames[upper].apply(X))
            angles = [
                np.arccos(np.clip((a**2 + extension**2 - b**2) / (2 * a * extension), -1, 1))
                for a, b in ((thigh, shin), (shin, thigh))
            ]
            bend_angles = {upper: -angles[0], lower: angles[1]}
            motion = motion.replace_frames(
                **{r: limb_frame * Rotation.from_rotvec(np.outer(a, X)) for r, a in bend_angles.items()}
            )
        return motion

    def build_clip(self, motion: AnatomicalMotion, first_frame: int = 0) -> Clip:
        """Return `motion` as a clip in the rig's units and up axis, with the floor at height 0."""
        quats, role_positions = self._compute_pose(motion)
        origin = (
            motion.root * self.leg_length
            + Y * self.ankle_height
            - (role_positions["left_upper_leg"] + role_positions["right_upper_leg"]) / 2
        )
        positions = np.tile(self.skeleton.rest_positions, (len(motion), 1, 1))
        positions[:, 0] = self.from_y_up.apply(origin)
        quats[:, 0] = (self.from_y_up * Rotation.from_quat(quats[:, 0], scalar_first=True)).as_quat(scalar_first=True)
        return Clip(self.skeleton, quats.astype(np.float32), positions, motion.fps, first_frame, source="target")
