"""Runs in Blender: retargets with Copy Rotation, Copy Location and IK constraints, and saves the evaluated poses.

It imports nothing from the product. Blender's world is Z-up, and every rig faces -Y in its rest pose.
"""

import json
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Quaternion, Vector

SIDES = ("left", "right")
LIMB_PARTS = {"arm": ("upper_arm", "lower_arm", "hand"), "leg": ("upper_leg", "lower_leg", "foot")}
STANCE_PERCENTILE = 10  # of the lower ankle's height; the ankle of a flat foot


class Rig:
    """An armature object with a bone for each role."""

    def __init__(self, armature: Any, bones: dict[str, str]) -> None:
        self.armature = armature
        self.bones = {role: armature.pose.bones[name] for role, name in bones.items()}
        self.rest = {role: armature.matrix_world @ bone.bone.matrix_local for role, bone in self.bones.items()}

    def get_position(self, role: str) -> Any:
        return self.armature.matrix_world @ self.bones[role].head

    def measure_limb_length(self, limb: str) -> float:
        base, middle, end = (self.rest[f"left_{part}"].translation for part in LIMB_PARTS[limb])
        return float((middle - base).length + (end - middle).length)

    def compute_t_pose(self, limbs: list[str]) -> dict[str, Any]:
        """Return each role's world rotation after `limbs` are straightened into a T-pose with flat feet."""
        rotations = {role: matrix.to_quaternion() for role, matrix in self.rest.items()}
        for side, sign in zip(SIDES, (1, -1), strict=True):
            for limb in limbs:
                roles = [f"{side}_{part}" for part in LIMB_PARTS[limb]]
                base, middle, end = (self.rest[role].translation for role in roles)
                direction = Vector((sign, 0, 0) if limb == "arm" else (0, 0, -1))
                upper = (middle - base).rotation_difference(direction)
                lower = (upper @ (end - middle)).rotation_difference(direction) @ upper
                last = lower if limb == "arm" else ((end - base) * Vector((1, 0, 1))).rotation_difference(direction)
                deltas = dict(zip(roles, (upper, lower, last), strict=True))
                deltas |= {f"{side}_toes": last} if limb == "leg" else {}
                rotations |= {role: delta @ rotations[role] for role, delta in deltas.items() if role in rotations}
        return rotations


def import_armature(path: str) -> Any:
    """Import `path`, and return its armature without meshes."""
    existing = set(bpy.data.objects)
    operators: Any = bpy.ops
    if path.endswith(".bvh"):
        operators.import_anim.bvh(filepath=path, frame_start=0)
    elif path.endswith(".fbx"):
        operators.import_scene.fbx(filepath=path, use_anim=False, use_image_search=False)
    else:
        operators.import_scene.gltf(filepath=path)
    imported = set(bpy.data.objects) - existing
    armature = next(item for item in imported if item.type == "ARMATURE")
    for mesh in [item for item in imported if item.type == "MESH"]:
        bpy.data.objects.remove(mesh)
    evaluate_frame(0)
    return armature


def evaluate_frame(frame: int) -> None:
    scene: Any = bpy.context.scene
    scene.frame_set(frame)


def create_empty() -> Any:
    scene: Any = bpy.context.scene
    empty = bpy.data.objects.new("helper", None)
    empty.rotation_mode = "QUATERNION"
    scene.collection.objects.link(empty)
    return empty


def constrain_rotations(source: Rig, target: Rig, setup: dict[str, Any]) -> None:
    """Make each mapped bone of `target` copy the rotation of its bone in `source`, followed by a constant offset."""
    source_pose, target_pose = (rig.compute_t_pose(setup["matched_limbs"]) for rig in (source, target))
    for role in target.bones.keys() & source.bones.keys() - set(setup["unmapped_roles"]):
        source_role = setup["source_roles"].get(role, role)
        constraint = target.bones[role].constraints.new("COPY_ROTATION")
        constraint.target, constraint.subtarget = source.armature, source.bones[source_role].name
        if role in setup["local_space_roles"]:
            constraint.owner_space = constraint.target_space = "LOCAL"
        elif role not in setup["world_space_roles"]:
            error = Quaternion(Vector(setup["offsets"].get(role, (0, 0, 0))) * (np.pi / 180))
            offset = target.bones[role].constraints.new("COPY_ROTATION")
            offset.target, offset.mix_mode = create_empty(), "AFTER"
            offset.target.rotation_quaternion = source_pose[source_role].inverted() @ error @ target_pose[role]


def compute_goals(source: Rig, target: Rig, setup: dict[str, Any], frame_count: int) -> dict[str, Any]:
    """Return the (frames, 3) world positions that the hips and the four limb ends should have."""
    roles = [f"{side}_{part}" for side in SIDES for part in ("foot", "hand", "upper_arm", "upper_leg")]
    source_samples, target_samples = [], []
    for frame in range(frame_count):
        evaluate_frame(frame)
        source_samples.append([source.get_position(role) for role in roles])
        target_samples.append([target.get_position(role) - target.get_position("hips") for role in roles])
    source_paths, target_paths = (
        dict(zip(roles, np.array(samples).swapaxes(0, 1), strict=True)) for samples in (source_samples, target_samples)
    )
    source_center, target_center = (
        (paths["left_upper_leg"] + paths["right_upper_leg"]) / 2 for paths in (source_paths, target_paths)
    )
    source_ankles, target_ankles = (
        np.minimum(paths["left_foot"][:, 2], paths["right_foot"][:, 2]) for paths in (source_paths, target_paths)
    )
    leg_ratio = target.measure_limb_length("leg") / source.measure_limb_length("leg")
    scale = leg_ratio * np.array([setup["root_scale"], setup["root_scale"], 1])
    stance_height = np.percentile(source_ankles, STANCE_PERCENTILE)
    lift = np.array([0, 0, target.rest["left_foot"].translation.z - leg_ratio * stance_height])
    hips = source_center * scale + lift - target_center
    hips[:, 2] += np.median(source_ankles * leg_ratio + lift[2] - hips[:, 2] - target_ankles)
    goals = {"hips": hips + np.array([0, 0, setup["hip_offset"] * target.measure_limb_length("leg")])}
    arm_ratio = setup["arm_scale"] * target.measure_limb_length("arm") / source.measure_limb_length("arm")
    for side in SIDES:
        goals[f"{side}_foot"] = source_paths[f"{side}_foot"] * scale + lift
        arm = source_paths[f"{side}_hand"] - source_paths[f"{side}_upper_arm"]
        goals[f"{side}_hand"] = hips + target_paths[f"{side}_upper_arm"] + arm * arm_ratio
    return goals


def bake_retarget(source: Rig, target: Rig, setup: dict[str, Any], frame_count: int) -> Any:
    """Return the (frames, bones, 4, 4) world matrices of `target` under the constraints of `setup`."""
    constrain_rotations(source, target, setup)
    goals, helpers = compute_goals(source, target, setup, frame_count), {}
    if setup["copies_location"]:
        helpers["hips"] = target.bones["hips"].constraints.new("COPY_LOCATION").target = create_empty()
    for side in SIDES:
        for limb in setup["ik_limbs"]:
            _, lower, end = (f"{side}_{part}" for part in LIMB_PARTS[limb])
            constraint = target.bones[lower].constraints.new("IK")
            helpers[end] = constraint.target = create_empty()
            constraint.chain_count, constraint.use_stretch = 2, False
    matrices = []
    for frame in range(frame_count):
        for role, helper in helpers.items():
            helper.location = goals[role][frame]
        evaluate_frame(frame)
        matrices.append([target.armature.matrix_world @ bone.matrix for bone in target.armature.pose.bones])
    for bone in target.bones.values():
        for constraint in list(bone.constraints):
            if constraint.target.type == "EMPTY":
                bpy.data.objects.remove(constraint.target)
            bone.constraints.remove(constraint)
    return np.array(matrices, np.float32)


def prepare_character(path: str, bones: dict[str, str]) -> Rig:
    """Import a character in its rest pose, facing -Y, with each limb bone's tail at the next joint, as IK requires."""
    armature = import_armature(path)
    if "Bip02 Pelvis" in armature.data.bones:  # 3ds Max numbers its bipeds
        bones = {role: name.replace("Bip01", "Bip02") for role, name in bones.items()}
    lateral = armature.matrix_world.to_3x3() @ (
        armature.data.bones[bones["left_upper_leg"]].head_local
        - armature.data.bones[bones["right_upper_leg"]].head_local
    )
    armature.matrix_world = Matrix.Rotation(-np.arctan2(lateral.y, lateral.x), 4, "Z") @ armature.matrix_world
    view_layer: Any = bpy.context.view_layer
    view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    edit_bones = armature.data.edit_bones
    for bone in edit_bones:
        bone.use_connect = False
    for side in SIDES:
        for upper, lower, end in LIMB_PARTS.values():
            for role, child in ((upper, lower), (lower, end)):
                edit_bones[bones[f"{side}_{role}"]].tail = edit_bones[bones[f"{side}_{child}"]].head
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in armature.pose.bones:
        bone.matrix_basis = Matrix()
    evaluate_frame(0)
    return Rig(armature, bones)


def run_plan(plan_path: str) -> None:
    """Bake every retarget in the JSON file `plan_path`, each to the .npz file that it names."""
    for group in json.loads(Path(plan_path).read_text(encoding="utf-8")):
        if all(Path(output).exists() for output in group["setups"]):  # from an interrupted run
            continue
        bpy.ops.wm.read_factory_settings(use_empty=True)
        target = prepare_character(group["character"], group["character_bones"])
        bones = list(target.armature.pose.bones)
        skeleton: dict[str, Any] = {
            "names": [bone.name for bone in bones],
            "parents": [bones.index(bone.parent) if bone.parent else -1 for bone in bones],
            "rest": np.array([target.armature.matrix_world @ bone.bone.matrix_local for bone in bones], np.float32),
        }
        source = Rig(import_armature(group["source"]), group["source_bones"])
        for output, setup in group["setups"].items():
            np.savez(output, poses=bake_retarget(source, target, setup, group["frame_count"]), **skeleton)
