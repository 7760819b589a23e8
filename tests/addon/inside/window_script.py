"""A user session in a Blender window. test_window.py checks the screenshots and the returned observations."""

import signal
import subprocess
from pathlib import Path

import bpy

from testkit import gui_steps


def capture_editor(name, editor="DOPESHEET_EDITOR"):
    """Take a screenshot. Return the editor's bounding box and the x coordinates of frames 0 and 100, in pixels."""
    yield from gui_steps.take_screenshot(name)
    region = gui_steps.find_region(editor)
    top = gui_steps.get_window().height - region.y - region.height
    frame_x = [region.x + region.view2d.view_to_region(frame, 0, clip=False)[0] for frame in (0, 100)]
    return {"box": [region.x, top, region.x + region.width, top + region.height], "frame_x": frame_x}


def reduce_redraw_cost():
    """Turn off anti-aliasing and the floor grid, which take most of a software renderer's time."""
    system, overlay = bpy.context.preferences.system, gui_steps.find_area("VIEW_3D").spaces.active.overlay
    system.viewport_aa, system.use_overlay_smooth_wire = "OFF", False
    overlay.show_floor = overlay.show_axis_x = overlay.show_axis_y = False


def run_script():
    addon, scene, panel_state = gui_steps.get_addon(), bpy.context.scene, bpy.context.window_manager.motion_judge
    observations = {
        "has_torch": subprocess.run(
            [addon.client.preferences.build_launch_command()[0], "-Ic", "import torch"], capture_output=True
        ).returncode
        == 0
    }
    armature = gui_steps.import_bvh("slide.bvh", 0.01)
    reduce_redraw_cost()
    with gui_steps.override_context("VIEW_3D"):
        bpy.ops.object.mode_set(mode="POSE")
        bpy.ops.pose.select_all(action="SELECT")
    scene.timeline_markers.new("mine", frame=3)
    scene.frame_current = 2
    yield from gui_steps.resize_timeline(150)
    yield from gui_steps.open_sidebar()
    observations["backend_prestarted"] = gui_steps.get_backend().connection is not None

    gui_steps.get_backend().connection.process.send_signal(
        signal.SIGSTOP
    )  # so that the job cannot end before Cancel is clicked
    yield from gui_steps.click_score()
    yield None
    observations["started"] = gui_steps.get_scheduler().task is not None
    yield from gui_steps.click_score()  # the button now says Cancel
    yield None
    observations["cancelled"] = (
        gui_steps.get_scheduler().task is None and not addon.store.results.result_store.list_results()
    )
    gui_steps.get_backend().connection.process.send_signal(signal.SIGCONT)

    armature.pose.bones[-1].rotation_euler.x = 1.25  # posed, but not keyed
    observations["before"] = yield from capture_editor("before")
    yield from gui_steps.click_score()
    yield from gui_steps.wait_until_idle()
    assert not panel_state.error, panel_state.error
    observations["after"] = yield from capture_editor("after")
    observations["clip"] = gui_steps.get_displayed_result().clip
    observations["markers"] = sorted((marker.frame, marker.name) for marker in scene.timeline_markers)
    observations["preserved_state"] = [
        scene.frame_current,
        armature.mode,
        armature.pose.bones[-1].rotation_euler.x,
        len(bpy.data.scenes),
    ]

    bpy.ops.wm.save_as_mainfile(filepath=str(Path("slide.blend").resolve()))
    observations |= yield from run_strip_steps()
    observations |= yield from run_fix_steps()
    observations |= yield from run_editor_steps()
    observations |= yield from run_interruption_steps()
    return observations


def get_result_summary():
    """Return the name of the displayed result's action, and the checks of its findings."""
    result = gui_steps.get_displayed_result()
    assert not result.is_stale
    return [result.reference.action.name, sorted({finding["check"] for finding in result.clip["findings"]})]


def run_strip_steps():
    """Scrub on the viewport's strip, then edit the left foot's contact bars there and in the Timeline."""
    scene, observations, timeline = bpy.context.scene, {}, "DOPESHEET_EDITOR"
    bone = gui_steps.get_displayed_result().clip["rig"]["left_foot"]
    positions = [gui_steps.get_lane_position("VIEW_3D", frame) for frame in (50, 115)]
    observations["strip_pixels"] = [(x, gui_steps.get_window().height - y) for x, y in positions]
    yield from gui_steps.drag_pointer(*positions)
    observations["scrubbed_frame"], scene.frame_current = scene.frame_current, 2

    def get_contacts():
        return gui_steps.get_addon().store.contact_overrides.get_contacts(gui_steps.get_displayed_result())[bone]

    def drag_lane(editor, *frames):
        yield from gui_steps.drag_pointer(*(gui_steps.get_lane_position(editor, frame, bone) for frame in frames))
        observations["contacts"].append(get_contacts())

    overrides = gui_steps.get_addon().store.contact_overrides
    overrides.set_contacts(gui_steps.get_displayed_result(), bone, [(20, 40)])
    observations["contacts"] = []
    with gui_steps.override_context(timeline):
        bpy.ops.motion_judge.edit_contact_bars("INVOKE_DEFAULT")
    yield None
    yield from drag_lane(timeline, 40.5, 50.5)
    yield from drag_lane("VIEW_3D", 35, 45)
    yield from drag_lane(timeline, 80, 90)
    yield from gui_steps.click_at(*gui_steps.get_lane_position(timeline, 45, bone), ctrl=True)
    yield None
    observations["contacts"].append(get_contacts())
    yield from gui_steps.press_key("Z", ctrl=True)
    observations["contacts"].append(get_contacts())
    yield from gui_steps.press_key("ESC")
    yield from drag_lane("VIEW_3D", 45, 55)
    with gui_steps.override_context("VIEW_3D"):
        bpy.ops.motion_judge.reset_contacts()
    yield from gui_steps.wait_until_idle()
    return observations


def list_default_bindings():
    """Return the operators that Blender's default keymap binds to the add-on's key combinations."""
    key_configs = bpy.context.window_manager.keyconfigs
    addon_items = [item for item in key_configs.addon.keymaps["Frames"].keymap_items if "motion_judge" in item.idname]
    default_items = [
        item for keymap in key_configs.default.keymaps if not keymap.is_modal for item in keymap.keymap_items
    ]
    assert len(addon_items) == 3 and len(default_items) > 1000
    return [item.idname for item in default_items if any(map(item.compare, addon_items))]


def run_fix_steps():
    scene, panel_state, observations = bpy.context.scene, bpy.context.window_manager.motion_judge, {}
    with gui_steps.override_context("VIEW_3D"):
        bpy.ops.ed.undo_push(message="Scored")
    view = gui_steps.find_area("VIEW_3D").spaces.active.region_3d
    view.view_location.x += 50
    yield from gui_steps.press_key("DOWN_ARROW", shift=True, alt=True)
    armature = gui_steps.get_displayed_result().reference.armature
    observations["view_offset"] = (view.view_location - armature.matrix_world @ armature.pose.bones[0].head).length
    observations["default_bindings"] = list_default_bindings()
    selected = [bone.name for bone in gui_steps.get_displayed_result().reference.armature.data.bones if bone.select]
    observations["jumped"] = [panel_state.finding_index, scene.frame_current, selected]
    yield from gui_steps.click_button("fix_finding", min_y_offset=200)
    assert not panel_state.error, panel_state.error
    observations["fixed"], observations["score_after"] = (
        get_result_summary(),
        gui_steps.get_displayed_result().clip["score"],
    )
    yield from gui_steps.click_button("show_ghost", x_fraction=0.82, min_y_offset=110)
    observations["after_fix"] = yield from capture_editor("after_fix")
    panel_state.display.show_ghost = False
    yield from gui_steps.click_button("action_index", min_y_offset=190)
    observations["switched"] = [armature.animation_data.action.name, get_result_summary()[0]]
    yield from gui_steps.press_key("Z", ctrl=True)
    yield from gui_steps.press_key("Z", ctrl=True)
    yield from gui_steps.wait_until_idle()
    observations["undone"] = get_result_summary()

    yield from gui_steps.click_button("is_live", x_fraction=0.68)
    curves = gui_steps.get_displayed_result().reference.action.fcurves
    key = curves.find('pose.bones["LowerArm_R"].rotation_euler', index=1).keyframe_points[39]
    for name, angle in (("popped", 1), ("reverted", -1)):
        key.co.y += angle
        yield 0.3
        yield from gui_steps.wait_until_idle()
        observations[name] = get_result_summary()
    panel_state.is_live, bpy.context.scene.frame_current = False, 2
    return observations


def run_editor_steps():
    observations = {}
    with gui_steps.override_context("DOPESHEET_EDITOR"):
        bpy.ops.view2d.zoom_in(zoomfacx=0.1)
        bpy.ops.view2d.pan(deltax=-120)
    observations["zoomed"] = yield from capture_editor("zoomed")
    gui_steps.find_area("DOPESHEET_EDITOR").ui_type = "DOPESHEET"
    bpy.context.preferences.view.ui_scale = 1.5
    yield 0.3
    yield from gui_steps.resize_timeline(420)
    observations["large"] = yield from capture_editor("large")
    bpy.context.preferences.view.ui_scale = 1
    editor = gui_steps.find_area("DOPESHEET_EDITOR")
    editor.type = "GRAPH_EDITOR"
    with gui_steps.override_context("VIEW_3D"):
        bpy.ops.pose.select_all(action="DESELECT")
    observations["graph"] = yield from capture_editor("graph", "GRAPH_EDITOR")
    editor.type = "NLA_EDITOR"
    observations["nla"] = yield from capture_editor("nla", "NLA_EDITOR")
    editor.ui_type = "TIMELINE"
    yield from gui_steps.resize_timeline(70)
    observations["short"] = yield from capture_editor("short")

    for panel_class in (
        gui_steps.get_addon().panels.widgets.SidebarPanel.__subclasses__()
        + gui_steps.get_addon().panels.widgets.Subpanel.__subclasses__()
        + gui_steps.get_addon().panels.widgets.ArmatureSubpanel.__subclasses__()
    ):
        if "DEFAULT_CLOSED" in getattr(panel_class, "bl_options", ()):  # a draw error prints a traceback to the log
            attributes = {"bl_label": panel_class.bl_label, "bl_options": set(), "draw": panel_class.draw}
            attributes |= {name: member for name, member in vars(panel_class).items() if name == "poll"}
            bpy.utils.register_class(type(f"OPEN_PT_{panel_class.__name__}", panel_class.__bases__, attributes))
    yield from gui_steps.take_screenshot("sections")
    return observations


def start_long_sampling():
    bpy.context.scene.frame_end, bpy.context.window_manager.motion_judge.span = 500_000, "SCENE"
    bpy.data.objects["slide"].constraints.new("LIMIT_LOCATION")  # so that it needs the temporary scene
    yield from gui_steps.click_score()
    while len(bpy.data.scenes) < 2:
        yield None


def run_interruption_steps():
    """Undo, delete and load during a task. Record the scene count, and whether the task has ended."""
    observations = {}

    def undo_edit():
        bpy.ops.ed.undo_push(message="Holds the temporary scene")
        bpy.ops.ed.undo_push(message="To be undone")
        bpy.ops.ed.undo()

    def delete_armature():
        bpy.data.objects["slide"].name = "renamed"
        bpy.data.objects.remove(bpy.data.objects["renamed"])

    for name, interrupt in (("undo", undo_edit), ("delete", delete_armature)):
        yield from start_long_sampling()
        with gui_steps.override_context("VIEW_3D"):
            interrupt()
        yield 0.3
        observations[f"after_{name}"] = [len(bpy.data.scenes), gui_steps.get_scheduler().task is None]
    bpy.ops.wm.open_mainfile(filepath="slide.blend", load_ui=False)
    yield from gui_steps.wait_until_idle()
    observations["reloaded"] = get_result_summary()
    yield from start_long_sampling()
    bpy.ops.wm.open_mainfile(filepath="slide.blend", load_ui=False)
    yield 0.3
    observations["after_load"] = [len(bpy.data.scenes), gui_steps.get_scheduler().task is None]
    observations["backend"] = gui_steps.get_backend().connection.process.pid
    return observations
