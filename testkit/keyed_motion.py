"""Procedurally keyed jumps, holds and walks on any humanoid, posed with an IK that is independent of the backend's.

Vectors are (left, up, forward) in leg lengths, and times are in seconds.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.rig.mapping.mapper import map_rig

SIDES = ("left", "right")
STEP_S = 0.5


def _interpolate_keys(times: FloatArray, keys: Sequence[tuple[float, Any]]) -> FloatArray:
    """Evaluate (time, value) `keys` like clamped Bezier curves, with constant extrapolation."""
    key_times, values = zip(*keys, strict=True)
    curve = PchipInterpolator([key_times[0] - 1, *key_times, key_times[-1] + 1], [values[0], *values, values[-1]])
    return np.asarray(curve(np.clip(times, key_times[0], key_times[-1])))


def _normalize(vectors: FloatArray) -> FloatArray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _aim_bone(directions: FloatArray, hinges: FloatArray) -> Rotation:
    """Return the rotations whose Y axis is `directions` and whose X axis is nearest to `hinges`."""
    y = _normalize(directions)
    z = _normalize(np.cross(hinges, y))
    return Rotation.from_matrix(np.stack([np.cross(y, z), y, z], axis=-1))


class KeyedRig:
    """Poses the skeleton of a Y-up clip whose rest pose stands upright. The result is in metres and stands at 0."""

    def __init__(self, clip: Clip, leg_length: float = 0.85, fps: float = 24.0) -> None:
        self.leg_length, self.fps, self.bones = leg_length, fps, map_rig(clip, {}).bones
        quats, positions = clip.skeleton.get_rest_transforms()
        hip, knee, ankle = (positions[self.bones[f"left_{part}"]] for part in ("upper_leg", "lower_leg", "foot"))
        scale = leg_length / float(np.linalg.norm(knee - hip) + np.linalg.norm(ankle - knee))
        left = hip - positions[self.bones["right_upper_leg"]]
        heading = Rotation.from_euler("y", np.arctan2(left[2], left[0]))
        self._rest_rotations = heading * Rotation.from_quat(quats, scalar_first=True)
        self._rest_positions = heading.apply(positions) * scale
        toes = self.bones.get("left_toes")
        sole = (
            ankle[1] * scale - 0.085 * leg_length if toes is None else positions[toes, 1] * scale - 0.025 * leg_length
        )
        self._rest_positions[:, 1] -= sole
        skeleton = clip.skeleton
        rest_pose = self._to_local(skeleton, list(self._rest_rotations))
        self.skeleton = replace(
            skeleton,
            rest_rotations=rest_pose,
            rest_positions=to_float32(np.vstack([self._rest_positions[0], skeleton.rest_positions[1:] * scale])),
            tip_offsets=to_float32(skeleton.tip_offsets * scale),
            bind_pose=None,
        )

    def create_jump(self, flight_s: float, gravity: float, distance: float = 1.0, swerve: float = 0.0) -> Clip:
        """Return a standing jump that takes off at 1 s. The hips fall at `gravity` m/s²."""
        times = np.arange(round((flight_s + 2) * self.fps)) / self.fps
        landing, height = 1 + flight_s, gravity * flight_s**2 / 8 / self.leg_length
        phases = np.clip((times - 1) / flight_s, 0, 1)
        arcs = (4 * phases * (1 - phases))[:, None]
        # The push has a constant acceleration and ends at the flight's speed. The landing is its mirror image.
        ground_times, push_s = np.maximum(1 - times, times - landing).clip(0), min(0.1 * flight_s / height, 0.35)
        pushes = 1 - 0.9 * (1 - ground_times / push_s).clip(0) ** 2
        crouches = (pushes * _interpolate_keys(ground_times, [(push_s, 1.0), (push_s + 0.4, 0.0)]))[:, None]
        path = arcs * [swerve, height, 0] + phases[:, None] * [0, 0, distance]
        hips = path + crouches * [0, -0.22, -0.05] + [0, -0.03, 0]
        feet = np.repeat((path + arcs**2 * [0, 0.12, 0])[:, None], 2, axis=1)
        return self.create_clip(hips, feet, crouches * [25, 0, 0], 30 * (crouches - arcs)[:, 0])

    def create_hold(self, offset: Sequence[float], foot_lift: float, hold_s: float = 2.0, arm_raise: float = 0) -> Clip:
        """Return a hold from 1.2 s on the left foot, or on both if `foot_lift` is 0.

        `offset` is the (left, forward) position of the hips, and the torso leans that way. It is relative to the left
        ankle, or to the middle of both. `arm_raise` is the sideways angle of the arms in degrees.
        """
        times = np.arange(round((hold_s + 2.4) * self.fps)) / self.fps
        weights = _interpolate_keys(times, [(0.4, 0.0), (1.2, 1.0), (1.2 + hold_s, 1.03), (2 + hold_s, 0.0)])[:, None]
        hip_width = self._get_rest_position("left_upper_leg")[0] - self._get_rest_position("right_upper_leg")[0]
        shift = np.array([offset[0] + bool(foot_lift) * hip_width / 2 / self.leg_length, 0, offset[1]])
        feet = np.zeros((len(times), 2, 3))
        feet[:, 1] = bool(foot_lift) * weights * np.add(shift, [0, foot_lift, 0])
        hips = weights * (shift - [0, 0.04 + shift @ shift * 0.6, 0]) - [0, 0.03, 0]
        leans = weights * [50 * offset[1], 0, -50 * offset[0]]
        return self.create_clip(hips, feet, leans, 5 * np.sin(times), arm_raise * weights[:, 0])

    def create_walk(
        self,
        step_length: float,
        hip_drop: float,
        step_count: int = 8,
        get_height: Callable[[FloatArray], FloatArray] = np.zeros_like,
    ) -> Clip:
        """Return a walk. A leg locks where `hip_drop` is too small for `step_length`.

        `get_height` maps the forward position of each step to its height, in leg lengths.
        """
        times = np.arange(round(step_count * STEP_S * self.fps) + 1) / self.fps
        steps = times / STEP_S
        feet = np.zeros((len(times), 2, 3))
        for foot in range(2):
            cycles, phases = np.divmod((steps + foot) / 2, 1)
            progress = np.clip((phases - 0.58) / 0.42, 0, 1)
            eased = progress**2 * (3 - 2 * progress)
            starts = (2 * cycles - foot + 0.58) * step_length
            start_heights, end_heights = get_height(starts), get_height(starts + 2 * step_length)
            rises = end_heights - start_heights
            lifts = (0.1 + np.abs(rises) / 2) * np.sin(np.pi * progress) ** 2
            feet[:, foot, 1] = start_heights + rises * eased + lifts
            feet[:, foot, 2] = starts + 2 * step_length * eased
        hips = np.column_stack([0.02 * np.sin(np.pi * steps), -0.015 * np.cos(2 * np.pi * steps), steps * step_length])
        step_indices = np.arange(-2, step_count + 2) + 0.58
        hips[:, 1] += np.interp(steps, step_indices + 0.3, get_height(step_indices * step_length)) - hip_drop
        leans = np.cos(np.pi * steps)[:, None] * [0, -4, 0] + [3, 0, 0]
        return self.create_clip(hips, feet, leans, 20 * np.cos(np.pi * steps)[:, None] * [1, -1])

    def create_clip(
        self, hips: FloatArray, feet: FloatArray, leans: FloatArray, arm_swings: FloatArray, arm_raises: Any = 0.0
    ) -> Clip:
        """Return the clip with (samples, 3) `hips` and (samples, 2, 3) `feet` offsets from a stance on straight legs.

        `leans` is the torso's (samples, 3) rotation vector, and the arms' angles are per sample, all in degrees. A foot
        that is out of reach stays short of its target, as with the IK of any animation package.
        """
        count, torso = len(hips), Rotation.from_rotvec(leans, degrees=True)
        pivot = (self._get_rest_position("left_upper_leg") + self._get_rest_position("right_upper_leg")) / 2
        ankle_height = self._get_rest_position("left_foot")[1]
        hip_centers = hips * self.leg_length + [0, ankle_height + self.leg_length, 0]
        deltas, left_axis = {0: torso}, np.array([1.0, 0, 0])
        for index, side in enumerate(SIDES):
            hip, knee, ankle = (
                self._get_rest_position(f"{side}_{part}") for part in ("upper_leg", "lower_leg", "foot")
            )
            targets = feet[:, index] * self.leg_length + [hip[0] - pivot[0], ankle_height, 0]
            chords = targets - hip_centers - torso.apply(hip - pivot)
            upper, lower = np.linalg.norm(knee - hip), np.linalg.norm(ankle - knee)
            distances = np.minimum(np.linalg.norm(chords, axis=1, keepdims=True), upper + lower)
            along = (distances**2 + upper**2 - lower**2) / (2 * distances)
            across = np.sqrt(np.maximum(upper**2 - along**2, 0))
            thighs = along * _normalize(chords) + across * _normalize(np.cross(chords, left_axis))
            shins = distances * _normalize(chords) - thighs
            for part, rest, posed in (("upper_leg", knee - hip, thighs), ("lower_leg", ankle - knee, shins)):
                deltas[self.bones[f"{side}_{part}"]] = _aim_bone(posed, left_axis) * _aim_bone(rest, left_axis).inv()
            deltas[self.bones[f"{side}_foot"]] = Rotation.identity(count)
            swings = np.broadcast_to(arm_swings.reshape(count, -1), (count, 2))[:, index]
            for part, end, bend in (("upper_arm", "lower_arm", 0), ("lower_arm", "hand", 20)):
                rest = self._get_rest_position(f"{side}_{end}") - self._get_rest_position(f"{side}_{part}")
                angles = np.column_stack([swings - bend, (1 - 2 * index) * (14 + arm_raises + np.zeros(count))])
                hanging = Rotation.align_vectors([0, -1, 0], rest)[0]
                deltas[self.bones[f"{side}_{part}"]] = torso * Rotation.from_euler("xz", angles, degrees=True) * hanging
        world_rotations = []
        for bone, parent in enumerate(self.skeleton.parents):
            world_rotations.append(deltas.setdefault(bone, deltas[max(parent, 0)]) * self._rest_rotations[bone])
        positions = np.repeat(self.skeleton.rest_positions[None], count, axis=0)
        positions[:, 0] = hip_centers + torso.apply(self._rest_positions[0] - pivot)
        rotations = self._to_local(self.skeleton, world_rotations)
        return Clip(self.skeleton, rotations, positions, self.fps, source="keyed", up_axis="y", has_sparse_keys=True)

    def _get_rest_position(self, role: str) -> FloatArray:
        return np.asarray(self._rest_positions[self.bones[role]])

    @staticmethod
    def _to_local(skeleton: Skeleton, world_rotations: Sequence[Rotation]) -> FloatArray:
        local_rotations = [
            rotation if parent < 0 else world_rotations[parent].inv() * rotation
            for rotation, parent in zip(world_rotations, skeleton.parents, strict=True)
        ]
        return to_float32(np.stack([rotation.as_quat(scalar_first=True) for rotation in local_rotations], axis=-2))
