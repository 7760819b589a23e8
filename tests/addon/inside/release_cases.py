"""The installed add-on opens the .blend file that release 0.1.0 saved."""

import math
import os
import shutil
from pathlib import Path

import bpy
import numpy as np

from .helpers import (
    addon,
    get_displayed_result,
    get_panel_state,
    get_result_store,
    list_foot_skates,
    offset_keyframe,
    process_edits,
    set_up,
)

__all__ = ["set_up"]

LANES = ("body", "root", "torso", "head", "left_arm", "right_arm", "left_leg", "right_leg")
SKATE = ("foot_skate", "error", 97, 108, ["LeftFoot"], "LeftFoot slides 23 cm while planted")
MISMATCH = (
    *("pose_mismatch", "warning", 104, 117, ["LeftUpLeg"]),
    "LeftUpLeg is up to 30° off for 0.5 s. Likely cause: an IK target, a joint limit or an edit takes over there",
)
POP = ("pop", "error", 59, 61, ["LeftForeArm"], "LeftForeArm jumps 57° in one frame")
UNLIKELY = (
    *("unlikely_motion", "error", 14, 24, ["Neck", "Head"]),
    "The head moves unlike both captured and keyframed motion",
)


def open_shot():
    shutil.copy(Path(os.environ["FIXTURES"], "shot.blend"), "shot.blend")
    bpy.ops.wm.open_mainfile(filepath=str(Path("shot.blend").resolve()))
    process_edits()


def list_markers():
    return [(marker.name, marker.frame) for marker in bpy.context.scene.timeline_markers]


def assert_equal(actual, expected):
    assert actual == expected, f"{actual} != {expected}"


def case_settings_are_read():
    open_shot()
    stored_settings, scene = addon.scene.stored_settings, bpy.context.scene
    hero, mocap, extra = (bpy.data.objects[name] for name in ("Hero", "Mocap", "Extra"))
    armature = {"rig": {"left_shoulder": "", "chest": "Spine2"}, "preset": "game", "floor": 0.0078125}
    direction = math.degrees(np.float32(math.pi / 2))
    assert_equal(
        {action.name: stored_settings.get_overrides(scene, hero, action) for action in bpy.data.actions},
        {
            "Capture": armature,
            "Strafe": armature | {"loop": True, "treadmill_speed": 1.25, "treadmill_direction": direction},
            "Walk": armature | {"loop": False},
            "Walk fixed": armature | {"loop": False},
        },
    )
    walk_settings = [["pop", 29, 31]], {"LeftFoot": [[1, 13], [26, 46], [60, 79], [93, 106]]}
    assert_equal(
        {
            owner.name: (stored_settings.get_intended_ranges(owner), stored_settings.get_contacts(owner))
            for owner in (*bpy.data.objects, *bpy.data.actions)
        },
        dict.fromkeys(("Extra", "Hero", "Capture", "Strafe"), ([], {}))
        | {"Mocap": ([["pop", 19, 21]], {"RightFoot": [[10, 29], [76, 96], [110, 120]]})}
        | {"Walk": walk_settings, "Walk fixed": walk_settings},
    )
    assert_equal(
        (stored_settings.get_source_armature(scene, hero), stored_settings.get_overrides(scene, mocap, None)),
        (mocap, {}),
    )
    assert_equal(
        (stored_settings.get_profile(hero), Path(stored_settings.get_profile(extra))),
        ("humanoid", Path("profiles/tuned").resolve()),
    )


def case_results_are_restored_and_not_stale():
    open_shot()
    actual = {
        (result.reference.armature.name, result.reference.action and result.reference.action.name): (
            (
                result.reference.range_mode,
                result.reference.is_compared,
                result.is_stale,
                result.clip["score"],
                result.fix,
            ),
            [
                tuple(finding[key] for key in ("check", "severity", "start", "end", "bones", "message"))
                for finding in result.clip["findings"]
            ],
            [int(result.heat[lane].sum()) for lane in LANES],
        )
        for result in get_result_store().list_results()
    }
    fix = {"before": 53.3, "messages": ["Pop of LeftForeArm on frames 59-61 was fixed."]}
    assert_equal(
        actual,
        {
            ("Mocap", None): (("SCENE", False, False, 63.9, {}), [UNLIKELY], [2529, 14, 5, 2417, 3, 3, 78, 73]),
            ("Hero", "Walk"): (
                ("ACTION", True, False, 53.3, {}),
                [POP, SKATE, MISMATCH],
                [4444, 0, 0, 0, 772, 79, 3569, 75],
            ),
            ("Hero", "Walk fixed"): (
                ("ACTION", True, False, 56.9, fix),
                [SKATE, MISMATCH],
                [3683, 0, 0, 0, 0, 78, 3568, 76],
            ),
        },
    )
    assert_equal(
        addon.store.contact_overrides.get_contacts(get_displayed_result()),
        {
            "LeftFoot": [(1, 13), (26, 46), (60, 79), (93, 106)],
            "RightFoot": [(10, 29), (43, 62), (76, 96), (110, 120)],
        },
    )
    offset_keyframe(bpy.data.objects["Hero"], "Head", 5, 0.1)
    assert process_edits().is_stale


def case_clear_removes_only_the_generated_marker():
    open_shot()
    assert_equal(list_markers(), [("User marker", 7), ("Skate LeftFoot 23 cm", 97)])
    bpy.ops.motion_judge.clear()
    assert_equal(list_markers(), [("User marker", 7)])


def case_next_fix_goes_into_the_same_working_copy():
    open_shot()
    working_copy = bpy.data.objects["Hero"].animation_data.action
    assert_equal(addon.scene.keying.get_original_action(working_copy), bpy.data.actions["Walk"])
    addon.store.selection.selection.select_finding(get_displayed_result(), 0)
    assert bpy.ops.motion_judge.fix_finding() == {"FINISHED"}, get_panel_state().error
    assert_equal(bpy.data.actions.keys(), ["Capture", "Strafe", "Walk", "Walk fixed"])
    assert get_displayed_result().reference.action == working_copy
    assert sum(finding["value"] for finding in list_foot_skates(get_displayed_result().clip)) < 15, (
        get_displayed_result().clip["findings"]
    )
