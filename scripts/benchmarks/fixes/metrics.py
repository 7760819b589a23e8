"""Measures how much of a fault a fix removed, relative to the clean motion and independently of the checks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from motion_judge.common.array_types import FloatArray
from motion_judge.motion.clip import Clip
from motion_judge.rig.roles import PARENT_BY_ROLE
from motion_judge.schema.results import ClipResult, Finding

LEG_LENGTH_CM = 85.0  # every body is scaled to this leg length
MAX_CONTACT_SPEED_CM_S, MAX_CONTACT_HEIGHT_CM = 15.0, 6.0
MAX_RESIDUAL_POP_FRACTION = 1 / 3  # a pop counts as removed if less than this fraction remains
MIN_POP_DEGREES = 15.0  # a smaller pop is not counted; IK controls cannot represent every rotation of a shin or forearm
MIN_MOVED_DEGREES = 1.0  # by which a pop must move a joint to count as being in it
MAX_FROZEN_SPEED_FRACTION = 0.1  # of the clean motion's mean speed on the same frames


class ClipVersions(NamedTuple):
    """The clips of one trial, read back from their files or sampled from the rig."""

    clean: Clip
    corrupted: Clip
    fixed: Clip
    messages: list[str]


@dataclass(frozen=True)
class JointTracks:
    """The position and rotation of each role over time, in Y-up world space."""

    world_positions: dict[str, FloatArray]  # (samples, 3) centimetres
    local_rotations: dict[str, Rotation]  # (samples,) relative to the parent role
    fps: float

    @classmethod
    def from_clip(cls, clip: Clip, rig: Mapping[str, str]) -> "JointTracks":
        """Run forward kinematics on `clip`, and scale it to `LEG_LENGTH_CM`. `rig` maps roles to bone names."""
        names, parents = clip.skeleton.names, clip.skeleton.parents
        poses = {-1: (Rotation.identity(len(clip)), np.zeros((len(clip), 3)))}

        def get_world_pose(bone: int) -> tuple[Rotation, FloatArray]:
            if bone not in poses:
                rotation, position = get_world_pose(parents[bone])
                local_rotation = Rotation.from_quat(clip.rotations[:, bone], scalar_first=True)
                poses[bone] = (
                    rotation * local_rotation,
                    position + rotation.apply(clip.positions[:, bone].astype(float)),
                )
            return poses[bone]

        world = {role: get_world_pose(names.index(bone)) for role, bone in rig.items()}
        leg = np.array([world[f"left_{part}"][1] for part in ("upper_leg", "lower_leg", "foot")])
        scale = LEG_LENGTH_CM / np.median(np.linalg.norm(np.diff(leg, axis=0), axis=2).sum(axis=0))
        axes = [1, 2, 0] if clip.up_axis == "z" else [0, 1, 2]
        local_rotations = {}
        for role, (rotation, _) in world.items():
            parent_role = PARENT_BY_ROLE.get(role)
            while parent_role and parent_role not in world:
                parent_role = PARENT_BY_ROLE.get(parent_role)
            local_rotations[role] = world[parent_role][0].inv() * rotation if parent_role else rotation
        return cls(
            {role: position[:, axes] * scale for role, (_, position) in world.items()}, local_rotations, clip.fps
        )


def measure_added_slide(clean: JointTracks, modified: JointTracks) -> float:
    """Return the horizontal travel of ankles and toes in excess of `clean` during the contacts of `clean`, in cm."""
    stride, total_cm = max(round(clean.fps / 30), 1), 0.0
    for role, path in clean.world_positions.items():
        if role.endswith(("foot", "toes")):
            clean_steps, modified_steps = (
                np.diff(path[::stride], axis=0),
                np.diff(modified.world_positions[role][::stride], axis=0),
            )
            is_contact = np.linalg.norm(clean_steps, axis=1) * clean.fps / stride < MAX_CONTACT_SPEED_CM_S
            is_contact &= path[stride::stride, 1] < np.percentile(path[:, 1], 20) + MAX_CONTACT_HEIGHT_CM
            excess_cm = np.linalg.norm(modified_steps[is_contact, ::2], axis=1) - np.linalg.norm(
                clean_steps[is_contact, ::2], axis=1
            )
            total_cm += np.maximum(excess_cm, 0).sum()  # reduced motion on one frame does not offset sliding on another
    return total_cm


def measure_rotation_error(clean: JointTracks, modified: JointTracks, samples: slice) -> float:
    """Return the largest local rotation error of any joint over `samples`, in degrees."""
    return max(measure_joint_errors(clean, modified, samples).values())


def measure_joint_errors(clean: JointTracks, modified: JointTracks, samples: slice) -> dict[str, float]:
    """Return each role's largest local rotation error over `samples`, in degrees."""
    return {
        role: float(np.degrees((rotations[samples].inv() * modified.local_rotations[role][samples]).magnitude()).max())
        for role, rotations in clean.local_rotations.items()
    }


def count_frozen_frames(clean: JointTracks, modified: JointTracks, samples: slice) -> int:
    """Count the `samples` on which `modified` is slower than `MAX_FROZEN_SPEED_FRACTION` of the clean mean speed."""

    def compute_angular_speeds(joints: JointTracks) -> FloatArray:
        steps = [
            (rotations[samples][:-1].inv() * rotations[samples][1:]).magnitude()
            for rotations in joints.local_rotations.values()
        ]
        mean: FloatArray = np.mean(steps, axis=0)
        return mean

    return int(
        (compute_angular_speeds(modified) < MAX_FROZEN_SPEED_FRACTION * compute_angular_speeds(clean).mean()).sum()
    )


def measure_mean_distance(reference: JointTracks, modified: JointTracks, samples: slice = slice(None)) -> float:
    """Return the mean distance between corresponding joints over `samples`, in cm."""
    return float(
        np.mean(
            [
                np.linalg.norm(path[samples] - modified.world_positions[role][samples], axis=1)
                for role, path in reference.world_positions.items()
            ]
        )
    )


def find_new_findings(before: ClipResult, after: ClipResult) -> list[Finding]:
    """Return the warnings and errors in `after` that overlap no finding in `before` of that check and at least that
    severity.
    """
    return [
        new
        for new in after.findings
        if new.severity != "info"
        and not any(
            old.check == new.check
            and old.start <= new.end
            and new.start <= old.end
            and old.severity in (new.severity, "error")
            for old in before.findings
        )
    ]
