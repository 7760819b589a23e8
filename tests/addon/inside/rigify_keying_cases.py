"""Tests of the key writer on the IK and FK controls of a Rigify rig."""

from pathlib import Path

import addon_utils
import bpy
import numpy as np
from mathutils import Euler

from addon.scene import keying

from .keying_helpers import assert_target_reached, run_correction, save_correction
from .scenes import (
    insert_keys,
)

SPINE_ROLES = {
    "DEF-spine": "hips",
    "DEF-spine.001": "spine",
    "DEF-spine.002": "",
    "DEF-spine.003": "chest",
    "DEF-spine.004": "neck",
    "DEF-spine.005": "",
    "DEF-spine.006": "head",
}
LIMB_ROLES = {
    "thigh": "upper_leg",
    "shin": "lower_leg",
    "foot": "foot",
    "toe": "toes",
    "shoulder": "shoulder",
    "upper_arm": "upper_arm",
    "forearm": "lower_arm",
    "hand": "hand",
}
HUMANOID_ROLES = SPINE_ROLES | {
    f"DEF-{bone}.{side[0].upper()}": f"{side}_{role}" for side in ("left", "right") for bone, role in LIMB_ROLES.items()
}


def set_up():
    bpy.ops.wm.read_homefile(use_empty=True)
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    bpy.ops.wm.save_as_mainfile(filepath=str(Path("rigify.blend").resolve()))


def load_rigify_rig(fk_switch):
    """Load a Rigify rig that crouches over frames 1 to 16. `fk_switch` maps frames to the limbs' IK_FK value."""
    bpy.ops.wm.open_mainfile(filepath=str(Path("rigify.blend").resolve()))
    rig = bpy.data.objects["rig"]
    bones = rig.pose.bones
    insert_keys(bones["torso"], "location", {1: (0, 0, -0.12), 16: (0, 0.05, -0.2)})
    for side in "LR":
        for limb_root in ("thigh", "upper_arm"):
            insert_keys(bones[f"{limb_root}_parent.{side}"], '["IK_FK"]', fk_switch)
        bones[f"hand_ik.{side}"].location.y = -0.1
        for control in ("shin_fk", "forearm_fk"):
            bones[f"{control}.{side}"].rotation_quaternion = Euler((0.6, 0, 0)).to_quaternion()
    return rig


STEP_OFFSETS = {
    "foot_ik.L": ((0.05, -0.1, 0.04), (0.2, 0, 0)),
    "thigh_fk.L": ((0, 0, 0), (-0.3, 0, 0.1)),
    "shin_fk.L": ((0, 0, 0), (0.3, 0, 0)),
}


def case_rigify_is_keyed_on_the_active_controls():
    ik, fk = {"foot_ik.L"}, {"thigh_fk.L", "shin_fk.L"}
    for fk_switch, required_controls in (({1: 0.0}, ik), ({1: 1.0}, fk), ({7: 0.0, 10: 1.0}, ik | fk)):
        rig = load_rigify_rig(fk_switch)
        take, target_pose = save_correction(rig, STEP_OFFSETS, 5, 12, HUMANOID_ROLES)
        keyed_controls = set(run_correction(take).controls)
        assert (
            required_controls
            <= keyed_controls
            <= required_controls
            | ({"thigh_ik.L", "toe_ik.L", "foot_fk.L", "toe_fk.L"} if required_controls != fk else set())
        ), keyed_controls
        assert_target_reached(rig, target_pose)
    assert keying.find_active_controls(rig, ["DEF-foot.L", "DEF-spine"], 1) == ["foot_ik.L", "torso"]
    assert keying.find_active_controls(rig, ["DEF-foot.L"], 16) == ["foot_fk.L"]


def case_rigify_reaches_a_full_body_correction_on_every_frame():
    """A style transfer produces this kind of correction."""
    rng = np.random.default_rng(0)
    limbs = [
        "foot_ik",
        "hand_ik",
        "shoulder",
        "thigh_fk",
        "shin_fk",
        "foot_fk",
        "upper_arm_fk",
        "forearm_fk",
        "hand_fk",
    ]
    controls = [
        "torso",
        "hips",
        "chest",
        "spine_fk.002",
        "neck",
        "head",
        *(f"{name}.{side}" for name in limbs for side in "LR"),
    ]
    for fk_switch in (0.0, 1.0):
        rig = load_rigify_rig({1: fk_switch})
        changes = {
            name: (rng.normal(0, 0.03, 3) * (name == "torso" or "_ik" in name), rng.normal(0, 0.12, 3))
            for name in controls
        }
        take, target_pose = save_correction(rig, changes, -4, 20, HUMANOID_ROLES)
        assert run_correction(take).frames == (1, 16)
        assert_target_reached(rig, target_pose, 0.015)


def case_rigify_knee_follows_a_large_sideways_shift_of_the_hips():
    rig = load_rigify_rig({1: 0.0})
    changes = {"torso": ((0.4, 0, -0.05), (0, 0, 0)), "thigh_ik.L": ((0, 0, 0), (0, 0.5, 0))}
    take, target_pose = save_correction(rig, changes, 3, 14, HUMANOID_ROLES)
    run_correction(take)
    assert_target_reached(rig, target_pose, 0.015)
