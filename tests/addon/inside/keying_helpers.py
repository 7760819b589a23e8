"""Creates a correction by posing a rig directly, applies it, and reads the result with `frame_set`."""

import math
from pathlib import Path

import bpy
import numpy as np
from mathutils import Euler, Matrix, Vector

from addon.scene import keying
from addon.scene.sampling import takes

from .scenes import (
    snapshot_scene,
)

CORRECTION_PATH = Path("correction.npz")
# Metres on the test chain. Sparse keys may miss their curve by 0.004 radians, which its bones of 1 m magnify.
BAKED_TOLERANCE, SPARSE_TOLERANCE = 2e-3, 6e-3
BEND_OFFSETS = {"b": ((0, 0, 0), (0.4, 0.1, -0.2))}


def sample_world_matrices(armature, names, frames):
    """Return the (frames, bones, 4, 4) world matrices of the bones `names`."""
    matrices = []
    for frame in frames:
        bpy.context.scene.frame_set(math.floor(frame), subframe=frame % 1)
        evaluated = armature.evaluated_get(bpy.context.evaluated_depsgraph_get())
        matrices.append([evaluated.matrix_world @ evaluated.pose.bones[name].matrix for name in names])
    return np.array(matrices)


def save_correction(armature, changes, first, last, roles=None):
    """Save a correction of frames `first` to `last`, and return the take and the target pose.

    `changes` maps a bone name to its (translation, Euler rotation) offset.
    """
    roles = roles or dict.fromkeys("abc", "")
    (take,) = takes.plan_takes(bpy.context.scene, armature, "ACTION")
    frames = [take.times[index] for index in range(take.times.count)]
    original = sample_world_matrices(armature, roles, frames)
    corrected, sample_indices = original.copy(), [index for index, frame in enumerate(frames) if first <= frame <= last]
    for index in sample_indices:
        sample_world_matrices(armature, [], [frames[index]])
        strength = math.sin(math.pi * (frames[index] - first + 1) / (last - first + 2))
        bones = {name: armature.pose.bones[name] for name in changes}
        paths = ("location", "rotation_quaternion", "rotation_euler", "rotation_axis_angle", "scale")
        saved_values = [(bone, path, getattr(bone, path)[:]) for bone in bones.values() for path in paths]
        for name, (translation, rotation) in changes.items():
            bones[name].matrix_basis @= Matrix.LocRotScale(
                Vector(translation) * strength, Euler(Vector(rotation) * strength), None
            )
        evaluated = armature.evaluated_get(bpy.context.evaluated_depsgraph_get())
        corrected[index] = [evaluated.matrix_world @ evaluated.pose.bones[name].matrix for name in roles]
        for bone, path, value in saved_values:
            setattr(bone, path, value)
    delta_rotations = [
        [
            Matrix(after).to_quaternion() @ Matrix(before).to_quaternion().inverted()
            for before, after in zip(original[index], corrected[index], strict=True)
        ]
        for index in sample_indices
    ]
    origins, translations = original[sample_indices][..., :3, 3], (corrected - original)[sample_indices][..., :3, 3]
    np.savez(
        CORRECTION_PATH,
        rows=sample_indices,
        names=list(roles),
        roles=list(roles.values()),
        origins=origins,
        turns=delta_rotations,
        shifts=translations,
        size=0.9,
    )
    return take, (list(roles), frames, corrected)


def run_correction(take, **options):
    """Apply the saved correction, and assert that the user's data is unchanged between time slices."""
    bpy.context.view_layer.update()
    before, steps = (
        snapshot_scene(include_counts=False),
        keying.apply_correction(bpy.context.scene, take, CORRECTION_PATH, **options),
    )
    try:
        while True:
            next(steps)
            assert snapshot_scene(include_counts=False) == before
    except StopIteration as stop:
        assert not [
            data_block
            for data_block in (*bpy.data.actions, *bpy.data.objects, *bpy.data.scenes)
            if data_block.name[0] == "."
        ]
        return stop.value


def assert_target_reached(armature, target_pose, tolerance=SPARSE_TOLERANCE):
    names, frames, expected = target_pose
    np.testing.assert_allclose(sample_world_matrices(armature, names, frames)[..., 3], expected[..., 3], atol=tolerance)
