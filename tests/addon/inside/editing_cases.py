"""The operators that adjust, simplify, compare, apply and layer fixes."""

import json
import re
from pathlib import Path

import bpy
import numpy as np

from .helpers import addon, get_displayed_result, get_panel_state, import_walk, offset_keyframe, run_score, set_up
from .keying_helpers import sample_world_matrices
from .scenes import list_active_fcurves, stash_action

__all__ = ["set_up"]

FIRST_FRAME, LAST_FRAME, POP_FRAME = 1, 60, 30


def import_short_walk():
    """Import the frames of the demo walk before its foot slide."""
    armature = import_walk()
    keyframes = addon.scene.keying.keyframes
    for curve in list_active_fcurves(armature):
        keyframes.write_keys(curve, keyframes.read_keys(curve)[:LAST_FRAME])
    return armature


def sample_joints(armature, names=None):
    """Return the (frames, bones, 3) joint positions in centimetres."""
    frames = range(FIRST_FRAME, LAST_FRAME + 1)
    return 100 * sample_world_matrices(armature, names or armature.pose.bones.keys(), frames)[..., :3, 3]


def measure_distance(positions, other_positions):
    return np.linalg.norm(positions - other_positions, axis=2).max()


def count_keys(armature):
    return sum(len(curve.keyframe_points) for curve in list_active_fcurves(armature))


def run_operator(name, **properties):
    assert getattr(bpy.ops.motion_judge, name)(**properties) == {"FINISHED"}, get_panel_state().error


def list_exported_actions():
    bpy.ops.export_scene.gltf(filepath=str(Path("export.gltf").resolve()), export_format="GLTF_SEPARATE")
    return sorted(animation["name"] for animation in json.loads(Path("export.gltf").read_text())["animations"])


def case_strength_toggle_and_layer_influence_blend_between_original_and_fix():
    armature = import_short_walk()
    clean = sample_joints(armature)
    offset_keyframe(armature, "RightForeArm", POP_FRAME, 1.0)
    corrupted = sample_joints(armature)
    pop_size = measure_distance(corrupted, clean)
    run_score()
    run_operator("fix", strength=0.5)
    halved = sample_joints(armature)
    assert 0.4 < measure_distance(halved, clean) / pop_size < 0.6
    assert str(POP_FRAME) in get_displayed_result().fix["messages"][-1]
    for expected in (corrupted, halved):
        run_operator("toggle_original")
        assert measure_distance(sample_joints(armature), expected) < 1e-3
    run_operator("convert_to_layer")
    base_strip, layer_strip = (track.strips[0] for track in armature.animation_data.nla_tracks)
    assert base_strip.action.name == "walk" and measure_distance(sample_joints(armature), halved) < 0.05
    layer_strip.fcurves[0].keyframe_points[0].co.y = 0
    assert measure_distance(sample_joints(armature), corrupted) < 0.05


def case_simplify_keeps_the_joints_contacts_and_ends():
    armature = import_short_walk()
    baked_count, baked, baked_toes = (
        count_keys(armature),
        sample_joints(armature),
        sample_joints(armature, ["LeftToeBase"]),
    )
    bpy.ops.ed.undo_push(message="Start")
    contacts = run_score()["view"]["contacts"]["LeftFoot"]
    run_operator("simplify", tolerance_cm=1)
    simplified, toes = sample_joints(armature), sample_joints(armature, ["LeftToeBase"])
    assert count_keys(armature) < baked_count / 5, (count_keys(armature), baked_count)
    assert measure_distance(simplified, baked) < 1.1
    assert measure_distance(simplified[[0, -1]], baked[[0, -1]]) < 0.05
    planted = [frame - FIRST_FRAME for first, last in contacts for frame in range(first, last + 1)]
    assert measure_distance(toes[planted], baked_toes[planted]) < 0.3 < measure_distance(toes, baked_toes)
    assert re.findall(r"\d+", get_displayed_result().fix["messages"][0])[:2] == [
        str(baked_count),
        str(count_keys(armature)),
    ]
    bpy.ops.ed.undo()
    assert count_keys(bpy.context.view_layer.objects.active) == baked_count and len(bpy.data.actions) == 1


def case_fix_all_actions_is_one_undo_step_and_apply_leaves_one_version_to_export():
    armature = import_short_walk()
    clean, clean_action = sample_joints(armature), stash_action(armature, "Clean")
    for name in ("Stashed", "Active"):
        addon.scene.actions.assign_action(armature, clean_action.copy())
        offset_keyframe(armature, "RightForeArm", POP_FRAME, 1.0)
        armature.animation_data.action.name, armature.animation_data.action.use_fake_user = name, True
    corrupted, track = sample_joints(armature), armature.animation_data.nla_tracks.new()
    track.strips.new("Stashed", FIRST_FRAME, bpy.data.actions["Stashed"])
    track.mute = True
    bpy.ops.ed.undo_push(message="Start")
    run_operator("fix_all_actions")
    summary = addon.tasks.fix_all.get_summary(armature)
    assert summary.action_count == 3 and sorted(outcome.name for outcome in summary.outcomes) == ["Active", "Stashed"]
    assert all(outcome.scores[1] > outcome.scores[0] for outcome in summary.outcomes)
    bpy.ops.ed.undo()
    assert len(bpy.data.actions) == 3 and not addon.tasks.fix_all.get_summary(bpy.context.view_layer.objects.active)
    bpy.ops.ed.redo()
    armature = bpy.context.view_layer.objects.active
    stashed_copy = bpy.data.actions["Stashed fixed"]
    run_operator("apply_fixes", use_all_actions=True)
    assert bpy.data.actions.keys() == ["Active", "Active backup", "Clean", "Stashed", "Stashed backup"]
    assert armature.animation_data.nla_tracks[0].strips[0].action == stashed_copy == bpy.data.actions["Stashed"]
    assert measure_distance(sample_joints(armature), clean) < 1
    assert list_exported_actions() == ["Active", "Clean", "Stashed"]
    bpy.ops.export_scene.fbx(filepath=str(Path("export.fbx").resolve()))
    assert b"Clean" in Path("export.fbx").read_bytes() and b"backup" not in Path("export.fbx").read_bytes()
    run_operator("restore_backup")
    assert armature.animation_data.action.name == "Active" and "Active fixed" in bpy.data.actions
    assert measure_distance(sample_joints(armature), corrupted) < 1e-3
