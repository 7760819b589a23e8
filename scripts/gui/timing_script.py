"""The Blender half of benchmarks/speed/gui.py. Each timing is the median of its runs, in seconds."""

import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Quaternion

from testkit import gui_steps

RUN_COUNT = 3
BONE_COUNT, VERTEX_COUNT, RIGIFY_FRAME_COUNT = 65, 50_000, 300
ONE_HOUR_FRAME_COUNT = 432_000
MIN_PAUSE_SECONDS = 5e-5  # a shorter time between two steps is not a pass of the event loop


def run_script() -> gui_steps.Steps:
    armature = _create_mocap_rig()
    timings = {"blender": bpy.app.version_string}
    yield from gui_steps.resize_timeline(150)
    yield from gui_steps.open_sidebar()
    yield from _time_click_to_heatmap()  # unpacks and starts the backend
    constraint = armature.pose.bones["Head"].constraints.new("LIMIT_LOCATION")  # forces depsgraph evaluation
    timings["constrained"] = _time_sampling(armature) | (yield from _time_scoring(armature))
    armature.pose.bones["Head"].constraints.remove(constraint)
    timings["plain"] = _time_sampling(armature) | (yield from _time_scoring(armature))
    timings["buttons"] = yield from _time_operators(armature)
    timings["overlay"] = yield from _time_overlay()
    timings["rigify"] = _time_sampling(_create_rigify_rig())
    return timings


def _create_mocap_rig() -> Any:
    """Import one minute of mocap, and add finger bones with two keyframes each until there are `BONE_COUNT` bones."""
    armature = gui_steps.import_bvh("minute.bvh", 0.01)
    names = [f"Finger{index}" for index in range(BONE_COUNT - len(armature.data.bones))]
    with gui_steps.override_context("VIEW_3D"):
        bpy.ops.object.mode_set(mode="EDIT")
        for index, name in enumerate(names):
            bone = armature.data.edit_bones.new(name)
            bone.parent = hand = armature.data.edit_bones[("LeftHand", "RightHand")[index % 2]]
            bone.head, bone.tail = hand.tail, hand.tail + hand.vector * 0.3
        bpy.ops.object.mode_set(mode="OBJECT")
    for name in names:
        for frame, curl in zip(armature.animation_data.action.frame_range, (0.0, 0.4), strict=True):
            armature.pose.bones[name].rotation_quaternion = Quaternion((curl, curl / 4, curl / 8))
            armature.pose.bones[name].keyframe_insert("rotation_quaternion", frame=frame)
    _add_skinned_mesh(armature)
    return armature


def _create_rigify_rig() -> Any:
    for scene_object in list(bpy.data.objects):
        bpy.data.objects.remove(scene_object)
    bpy.ops.preferences.addon_enable(module="rigify")
    with gui_steps.override_context("VIEW_3D"):
        bpy.ops.object.armature_human_metarig_add()
        bpy.ops.pose.rigify_generate()
    rig = bpy.data.objects["rig"]
    for name in ("torso", "foot_ik.L", "foot_ik.R", "hand_ik.L", "hand_ik.R"):
        for frame, height in ((1, 0.0), (RIGIFY_FRAME_COUNT, 0.2)):
            rig.pose.bones[name].location.z = height
            rig.pose.bones[name].keyframe_insert("location", frame=frame)
    _add_skinned_mesh(rig)
    return rig


def _add_skinned_mesh(armature: Any) -> None:
    """Add a grid of `VERTEX_COUNT` vertices, each weighted to two bones of `armature`."""
    side = round(VERTEX_COUNT**0.5)
    with gui_steps.override_context("VIEW_3D"):
        bpy.ops.mesh.primitive_grid_add(x_subdivisions=side - 1, y_subdivisions=side - 1, size=0.5)
    mesh = bpy.context.view_layer.objects.active
    deforming = [bone.name for bone in armature.data.bones if bone.use_deform]
    parts = np.array_split(np.arange(len(mesh.data.vertices)), len(deforming))
    for index, name in enumerate(deforming):
        mesh.vertex_groups.new(name=name).add([*parts[index].tolist(), *parts[index - 1].tolist()], 0.5, "REPLACE")
    mesh.modifiers.new("Armature", "ARMATURE").object = armature
    mesh.display_type = "BOUNDS"  # still deformed; a software renderer would spend the benchmark on drawing it
    bpy.context.view_layer.objects.active = armature


def _time_sampling(armature: Any) -> dict[str, float]:
    scene, sampling = bpy.context.scene, gui_steps.get_addon().scene.sampling
    first, last = map(round, armature.animation_data.action.frame_range)
    poses = np.empty((last - first + 1, 16 * len(armature.pose.bones)), np.float32)

    def sample_with_frame_set() -> None:
        for sample_index, frame in enumerate(range(first, last + 1)):
            scene.frame_set(frame)
            armature.pose.bones.foreach_get("matrix", poses[sample_index])

    def sample_with_addon() -> None:
        with tempfile.TemporaryDirectory() as directory:
            list(
                sampling.sampler.sample_takes(
                    scene, sampling.takes.plan_takes(scene, armature, "ACTION"), Path(directory)
                )
            )

    return {
        "bones": len(armature.pose.bones),
        "frames": len(poses),
        "loop": _measure_median_seconds(sample_with_frame_set),
        "ours": _measure_median_seconds(sample_with_addon),
    }


def _wait_for_new_result() -> gui_steps.Steps:
    """Return the `perf_counter` time of the first Timeline redraw that displays a new result."""
    previous, redraw_times = gui_steps.get_displayed_result(), []

    def record_redraw() -> None:
        if gui_steps.get_displayed_result() is not previous:
            redraw_times.append(time.perf_counter())

    handler = bpy.types.SpaceDopeSheetEditor.draw_handler_add(record_redraw, (), "WINDOW", "POST_PIXEL")
    while not redraw_times:
        if error := bpy.context.window_manager.motion_judge.error:
            raise RuntimeError(error)
        yield None
    bpy.types.SpaceDopeSheetEditor.draw_handler_remove(handler, "WINDOW")
    yield 0.5
    return redraw_times[0]


def _time_scoring(armature: Any) -> gui_steps.Steps:
    runs = []
    for _ in range(RUN_COUNT):
        yield 1.0  # the viewport's anti-aliasing takes several redraws to converge
        runs.append((yield from _time_click_to_heatmap()))
    timings = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    return timings | {
        "live": (yield from _time_edit(armature, True)),
        "rescore": (yield from _time_edit(armature, False)),
    }


def _time_click_to_heatmap() -> gui_steps.Steps:
    """Return the total time, the backend's time and the longest step, measured from the mouse button's release."""
    timer, connection_class = gui_steps.get_scheduler().timer, gui_steps.get_addon().client.process.BackendConnection
    run_step, submit, steps, submitted = timer.callback, connection_class.submit_request, [], []

    def run_timed_step() -> Any:
        start = time.perf_counter()
        delay_seconds = run_step()
        steps.append((start, time.perf_counter()))
        return delay_seconds

    def submit_timed_request(*arguments: Any) -> None:
        submitted.append(time.perf_counter())
        submit(*arguments)

    timer.callback, connection_class.submit_request = run_timed_step, submit_timed_request
    yield from gui_steps.click_score()
    clicked = time.perf_counter()
    redraw_time = yield from _wait_for_new_result()
    timer.callback, connection_class.submit_request = run_step, submit
    stall = block_seconds = previous_end = 0.0
    for start, end in steps:  # steps without a pause between them block the window together
        block_seconds = end - start + block_seconds * (start - previous_end < MIN_PAUSE_SECONDS)
        stall, previous_end = max(stall, block_seconds), end
    return {"total": redraw_time - clicked, "backend": steps[-1][0] - submitted[0], "stall": stall}


def _time_edit(armature: Any, is_live: bool) -> gui_steps.Steps:
    """Return the time from a keyframe edit to the new heatmap, with Live if `is_live`, otherwise with Score."""
    state, times = bpy.context.window_manager.motion_judge, []
    state.is_live = is_live
    for _ in range(RUN_COUNT):
        yield 1.0
        armature.animation_data.action.fcurves[30].keyframe_points[900].co.y += 0.01
        edited = time.perf_counter()
        if not is_live:
            with gui_steps.override_context("VIEW_3D"):
                bpy.ops.motion_judge.score()
        times.append((yield from _wait_for_new_result()) - edited)
    state.is_live = False
    return statistics.median(times)


def _time_operators(armature: Any) -> gui_steps.Steps:
    """Return the time that one run of each operator takes until the add-on is idle."""
    state, action, times = bpy.context.window_manager.motion_judge, armature.animation_data.action, {}
    state.style.action, state.style.seconds = action.name, 60
    bpy.context.scene.collection.objects.link(source := armature.copy())
    armature.motion_judge.source = source.name
    track = armature.animation_data.nla_tracks.new()  # a map needs a second action
    track.mute = True
    track.strips.new("Second", 1, action.copy())
    for name in ("fmd", "compare", "score", "fix", "style_map", "style_transfer", "style_generate"):
        started = time.perf_counter()
        with gui_steps.override_context("VIEW_3D"):
            getattr(bpy.ops.motion_judge, name)()
        yield from gui_steps.wait_until_idle()
        if state.error:
            raise RuntimeError(state.error)
        times[name] = time.perf_counter() - started
    return times


def _time_overlay() -> gui_steps.Steps:
    """Return the overlay's draw time with one hour at 120 fps in view."""
    addon, result, times = gui_steps.get_addon(), gui_steps.get_displayed_result(), []
    heat = np.random.default_rng(0).integers(256, size=ONE_HOUR_FRAME_COUNT, dtype=np.uint8)
    clip = result.clip | {"last_frame": result.clip["first_frame"] + ONE_HOUR_FRAME_COUNT - 1}
    addon.store.results.result_store.add_result(replace(result, clip=clip, heat=dict.fromkeys(result.heat, heat)))
    bpy.context.scene.frame_end = ONE_HOUR_FRAME_COUNT
    with gui_steps.override_context("DOPESHEET_EDITOR"):
        bpy.ops.anim.scene_range_frame()

    def draw_timed_overlay() -> None:
        start = time.perf_counter()
        addon.drawing.timeline_overlay.draw_overlay()
        times.append(time.perf_counter() - start)

    handler = bpy.types.SpaceDopeSheetEditor.draw_handler_add(draw_timed_overlay, (), "WINDOW", "POST_VIEW")
    while len(times) < 20:
        gui_steps.find_area("DOPESHEET_EDITOR").tag_redraw()
        yield None
    bpy.types.SpaceDopeSheetEditor.draw_handler_remove(handler, "WINDOW")
    return statistics.median(times)


def _measure_median_seconds(function: Callable[[], None]) -> float:
    times = []
    for _ in range(RUN_COUNT):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
