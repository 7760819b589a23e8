"""Generates a Rigify rig that fits a motion, and bakes the motion onto it independently of the add-on's key writer."""

from collections.abc import Mapping, Sequence
from typing import Any

import addon_utils
import bpy
import numpy as np
from bpy.types import Object
from mathutils import Euler, Quaternion, Vector

from addon.scene import actions

# By role: (samples, 4) world rotations relative to a standing pose with hanging arms that faces -Y, and
# (samples, 3) world positions in metres, Z up.
RoleMotion = Mapping[str, tuple[Any, Any]]
ControlKeys = dict[tuple[str, str], list[Any]]  # by control and property, one value per sample

SIDES = {"left": ".L", "right": ".R"}
LIMBS = {
    "leg": {"upper_leg": "thigh", "lower_leg": "shin", "foot": "foot", "toes": "toe"},
    "arm": {"upper_arm": "upper_arm", "lower_arm": "forearm", "hand": "hand"},
}
SPINE = ("spine", "spine.001", "spine.002", "spine.003", "spine.004", "spine.005", "spine.006")
_REST_PITCH = {"upper_leg": -0.08, "lower_leg": 0.08, "upper_arm": 0.15, "lower_arm": -0.15, "hand": -0.15}


def generate_rig(motion: RoleMotion) -> Object:
    """Generate Rigify's basic human rig with the limb and torso proportions of `motion`."""
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.object.mode_set(mode="EDIT")
    bones = bpy.context.object.data.edit_bones

    def compute_rest_offset(role: str, child: str) -> Vector:
        rotations, positions = motion[role]
        steps = [
            Quaternion(rotation).inverted() @ Vector(step)
            for rotation, step in zip(rotations, motion[child][1] - positions, strict=True)
        ]
        return _get_rest_rotation(role) @ Vector(np.median(steps, axis=0))

    def set_edit_bone(name: str, head: Vector, tail: Vector) -> None:
        x_axis = bones[name].x_axis.copy()
        bones[name].head, bones[name].tail = head, tail
        bones[name].align_roll(x_axis.cross(tail - head))

    hips = Vector((0, 0, 1))
    arms = [compute_rest_offset("hips", "chest") + compute_rest_offset("chest", f"{side}_upper_arm") for side in SIDES]
    top = hips + (arms[0] + arms[1]) / 2
    joints = [hips.lerp(top, weight / 4) for weight in range(4)] + [
        top + Vector((0, 0, z)) for z in (0, 0.06, 0.12, 0.3)
    ]
    for name, head, tail in zip(SPINE, joints, joints[1:], strict=False):
        set_edit_bone(name, head, tail)
    for (side, suffix), arm in zip(SIDES.items(), arms, strict=True):
        set_edit_bone(f"shoulder{suffix}", top.lerp(hips + arm, 0.15), hips + arm)
        for kind, parts in LIMBS.items():
            head = hips + (arm if kind == "arm" else compute_rest_offset("hips", f"{side}_upper_leg"))
            roles = [f"{side}_{part}" for part in parts]
            for role, child, name in zip(roles, [*roles[1:], None], parts.values(), strict=True):
                step = (
                    compute_rest_offset(role, child)
                    if child
                    else _get_rest_rotation(role) @ Vector((0, -0.07, 0) if kind == "leg" else (0, 0, -0.08))
                )
                if "_upper_" in role or "_lower_" in role:  # keep the limb's bones coplanar
                    step = _get_rest_rotation(role) @ Vector((0, 0, -step.length))
                set_edit_bone(name + suffix, head, head := head + step)
        heel = bones[f"foot{suffix}"].head + Vector((0, 0.05, -0.08))
        bones[f"heel.02{suffix}"].head, bones[f"heel.02{suffix}"].tail = (
            heel + Vector((x if side == "left" else -x, 0, 0)) for x in (-0.04, 0.04)
        )
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.pose.rigify_generate()
    return bpy.context.object


def compute_control_keys(rig: Object, motion: RoleMotion) -> ControlKeys:
    """Return the values of both the FK and the IK controls for each sample of `motion`."""
    keys: ControlKeys = {}
    for sample in range(len(motion["hips"][0])):
        pose = {
            role: (Quaternion(rotations[sample]) @ _get_rest_rotation(role).inverted(), Vector(positions[sample]))
            for role, (rotations, positions) in motion.items()
        }
        for channel, value in _compute_basis_values(rig, pose):
            keys.setdefault(channel, []).append(value[:])
    return keys


def bake_action(rig: Object, keys: ControlKeys, fk_weights: Sequence[float], *, leg_poles: bool = True) -> None:
    """Replace all actions with one that has a key on every frame from 0.

    `fk_weights` is the value of the limbs' IK/FK switch on each frame: 0 for IK and 1 for FK.
    """
    bpy.data.batch_remove(list(bpy.data.actions))
    for suffix in SIDES.values():
        for limb_root in ("thigh", "upper_arm"):
            rig.pose.bones[f"{limb_root}_parent{suffix}"]["pole_vector"] = leg_poles or limb_root != "thigh"
            _insert_keys(rig, f"{limb_root}_parent{suffix}", '["IK_FK"]', np.array(fk_weights)[:, None])
    for (control, name), values in keys.items():
        array = np.array(values)
        if name == "rotation_quaternion":
            array[1:] *= np.cumprod(np.sign((array[1:] * array[:-1]).sum(axis=1)))[:, None]
        _insert_keys(rig, control, name, array)


def _get_rest_rotation(role: str) -> Quaternion:
    """Return the rest rotation of `role`. Rigify requires slightly bent knees and elbows."""
    return Euler((_REST_PITCH.get(role.partition("_")[2], 0), 0, 0)).to_quaternion()


def _compute_basis_values(
    rig: Object, pose: Mapping[str, tuple[Quaternion, Vector]]
) -> list[tuple[tuple[str, str], Any]]:
    """Return ((control, property), value) for each control channel that is needed to reproduce `pose`."""
    bones, values = rig.data.bones, []

    def add_rotation(control: str, rotation: Quaternion, parent_rotation: Quaternion) -> None:
        rest = bones[control].matrix_local.to_quaternion()
        basis, mode = (
            rest.inverted() @ parent_rotation.inverted() @ rotation @ rest,
            rig.pose.bones[control].rotation_mode,
        )
        values.append(
            ((control, "rotation_quaternion"), basis)
            if mode == "QUATERNION"
            else ((control, "rotation_euler"), basis.to_euler(mode))
        )

    def add_location(control: str, position: Vector) -> None:
        bone = bones[control]
        axes = bone.matrix_local if bone.use_local_location else bone.parent.matrix_local
        values.append(((control, "location"), axes.to_3x3().inverted() @ (position - bone.head_local)))

    def get_rest_offset(start: str, stop: str) -> Vector:
        return bones[stop].head_local - bones[start].head_local

    (hips, pelvis), chest, identity = pose["hips"], pose["chest"][0], Quaternion()
    lower, torso, upper = (hips.slerp(chest, weight) for weight in (1 / 3, 1 / 2, 2 / 3))
    spine = [f"ORG-{name}" for name in SPINE]
    waist = pelvis + hips @ get_rest_offset(spine[0], spine[1]) + lower @ get_rest_offset(spine[1], spine[2])
    ribs = waist + upper @ get_rest_offset(spine[2], spine[3])
    add_location("torso", waist + torso @ get_rest_offset(spine[2], "torso"))
    add_rotation("torso", torso, identity)
    add_rotation("spine_fk.001", lower, torso)
    add_rotation("spine_fk", hips, lower)
    add_rotation("spine_fk.002", upper, torso)
    add_rotation("spine_fk.003", chest, upper)
    add_rotation("neck", pose["neck"][0], chest.slerp(torso, 0.5))
    add_rotation("head", pose["head"][0], torso)
    for side, suffix in SIDES.items():
        shoulder = pose[f"{side}_shoulder"][0]
        add_rotation(f"shoulder{suffix}", shoulder, chest)
        collar = ribs + chest @ get_rest_offset(spine[3], f"shoulder{suffix}")
        for kind, start in (("leg", (hips, pelvis, spine[0])), ("arm", (shoulder, collar, f"shoulder{suffix}"))):
            parent_rotation, position, parent_bone = start
            for depth, (part, name) in enumerate(LIMBS[kind].items()):
                rotation, position = (
                    pose[f"{side}_{part}"][0],
                    position + parent_rotation @ get_rest_offset(parent_bone, f"ORG-{name}{suffix}"),
                )
                add_rotation(f"{name}_fk{suffix}", rotation, parent_rotation)
                if depth == 0:  # a pole target follows the limb's parent bone
                    pole = position + rotation @ get_rest_offset(f"ORG-{name}{suffix}", f"{name}_ik_target{suffix}")
                    add_location(
                        f"{name}_ik_target{suffix}",
                        bones[parent_bone].head_local + parent_rotation.inverted() @ (pole - start[1]),
                    )
                elif depth > 1:
                    add_rotation(f"{name}_ik{suffix}", rotation, identity if depth == 2 else parent_rotation)
                if depth == 2:
                    add_location(f"{name}_ik{suffix}", position)
                parent_rotation, parent_bone = rotation, f"ORG-{name}{suffix}"
    return values


def _insert_keys(rig: Object, control: str, property_name: str, values: Any) -> None:
    """Key `property_name` of `control` on every frame from 0. `values` has the shape (frames, components)."""
    bone = rig.pose.bones[control]
    bone.keyframe_insert(property_name, frame=0)
    path = bone.path_from_id() + (property_name if property_name.startswith("[") else f".{property_name}")
    for curve in actions.list_fcurves(rig.animation_data.action, rig)[-values.shape[1] :]:
        assert curve.data_path == path
        curve.keyframe_points.add(len(values) - 1)
        points = np.column_stack([np.arange(len(values)), values[:, curve.array_index]])
        curve.keyframe_points.foreach_set("co", points.astype(np.float32).reshape(-1))
        curve.update()
