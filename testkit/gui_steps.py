"""Steps for a script in Blender's window. A script is a generator, and each `yield` lets Blender redraw."""

import importlib
import json
import os
import sys
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import bpy

Steps = Generator[float | None, None, Any]  # yields a delay in seconds, or None for the default
STEP_INTERVAL_SECONDS = 0.05
ROW_HEIGHT = 20  # pixels, at a UI scale of 1


def start_script(module: str) -> None:
    """Run the generator `run_script` of `module` from a timer, write its value to returned.json, and exit."""
    steps = importlib.import_module(module).run_script()

    def run_step() -> float:
        try:
            return next(steps) or STEP_INTERVAL_SECONDS
        except StopIteration as end:
            Path("returned.json").write_text(json.dumps(end.value))
        except Exception:
            traceback.print_exc()
        sys.stdout.flush()
        os._exit(0)

    bpy.context.preferences.view.show_splash = False
    bpy.context.preferences.view.show_tooltips = False
    bpy.app.timers.register(run_step, first_interval=0.5, persistent=True)


def get_addon() -> Any:
    return sys.modules["bl_ext.user_default.motion_judge"]


def get_scheduler() -> Any:
    return get_addon().runtime.scheduler.scheduler


def get_backend() -> Any:
    return get_addon().client.process.backend


def get_window() -> Any:
    return bpy.context.window_manager.windows[0]


def find_region(area_type: str, region_type: str = "WINDOW") -> Any:
    return next(item for item in find_area(area_type).regions if item.type == region_type)


def find_area(area_type: str) -> Any:
    return next(item for item in get_window().screen.areas if item.type == area_type)


def override_context(area_type: str) -> Any:
    """Return a context override in which operators act on the editor of type `area_type`."""
    return bpy.context.temp_override(window=get_window(), area=find_area(area_type), region=find_region(area_type))


def import_bvh(path: str, scale: float) -> Any:
    """Replace all objects with the armature in `path`. The first BVH row is imported at frame 1."""
    for item in list(bpy.data.objects):
        bpy.data.objects.remove(item)
    with override_context("VIEW_3D"):
        bpy.ops.import_anim.bvh(filepath=path, global_scale=scale, update_scene_fps=True, update_scene_duration=True)
    return bpy.context.view_layer.objects.active


def open_sidebar() -> Steps:
    find_area("VIEW_3D").spaces.active.show_region_ui = True
    yield 0.5  # the sidebar opens with an animation
    yield None
    find_region("VIEW_3D", "UI").active_panel_category = "Motion Judge"
    find_area("VIEW_3D").tag_redraw()
    yield None
    yield None


def click_at(x: int, y: int, **modifiers: bool) -> Steps:
    for event in [("MOUSEMOVE", "NOTHING")] * 2 + [("LEFTMOUSE", "PRESS")]:
        get_window().event_simulate(*event, x=x, y=y, **modifiers)
        yield None
    get_window().event_simulate("LEFTMOUSE", "RELEASE", x=x, y=y)


def drag_pointer(start: tuple[int, int], end: tuple[int, int]) -> Steps:
    """Drag with the left mouse button between two window positions."""
    for event, (x, y) in (
        (("MOUSEMOVE", "NOTHING"), start),
        (("LEFTMOUSE", "PRESS"), start),
        (("MOUSEMOVE", "NOTHING"), end),
        (("LEFTMOUSE", "RELEASE"), end),
    ):
        get_window().event_simulate(*event, x=x, y=y)
        yield None


def get_lane_position(area_type: str, frame: float, foot_bone: str = "") -> tuple[int, int]:
    """Return the window position of `frame` on the lane of `foot_bone`, or on the top lane."""
    region = find_region(area_type)
    lanes = reversed(get_addon().store.hit_regions.list_drawn_lanes(region))
    lane = next(lane for lane in lanes if lane.foot_bone == foot_bone)
    return region.x + round(lane.to_x(frame)), region.y + round((lane.bottom + lane.top) / 2)


def click_sidebar(y_offset: float, x_fraction: float = 0.4) -> Steps:
    """Click `y_offset` pixels (at a UI scale of 1) below the sidebar's top, at `x_fraction` of its width."""
    yield from click_at(*_get_sidebar_position(y_offset, x_fraction))


def _get_sidebar_position(y_offset: float, x_fraction: float) -> tuple[int, int]:
    sidebar, scale = find_region("VIEW_3D", "UI"), bpy.context.preferences.system.ui_scale
    return sidebar.x + round(sidebar.width * x_fraction), sidebar.y + sidebar.height - round(y_offset * scale)


def click_score() -> Steps:
    """Click the Score button, and return when the mouse button is released."""
    yield from click_sidebar(50)


def find_button(name: str, x_fraction: float = 0.3, min_y_offset: int = 50) -> Steps:
    """Move the pointer down the sidebar to the button of the operator or property `name`. Return its y offset."""
    sidebar, manager = find_region("VIEW_3D", "UI"), bpy.context.window_manager
    for candidate_offset in range(min_y_offset, sidebar.height, ROW_HEIGHT - 4):
        x, y = _get_sidebar_position(candidate_offset, x_fraction)
        get_window().event_simulate("MOUSEMOVE", "NOTHING", x=x, y=y)
        yield 0.01
        manager.clipboard = ""
        with bpy.context.temp_override(window=get_window(), area=find_area("VIEW_3D"), region=sidebar):
            if bpy.ops.ui.copy_python_command_button.poll():
                bpy.ops.ui.copy_python_command_button()
            hovered = bpy.context.property
        if f"motion_judge.{name}(" in manager.clipboard or (hovered and hovered[1].endswith(name)):
            return candidate_offset
    raise LookupError(f"The sidebar has no button for {name}.")


def click_button(name: str, x_fraction: float = 0.3, min_y_offset: int = 50) -> Steps:
    """Click the button for `name`, wait until the add-on is idle, and return the button's y offset."""
    button_offset = yield from find_button(name, x_fraction, min_y_offset)
    yield from click_sidebar(button_offset, x_fraction)
    yield from wait_until_idle()
    return button_offset


def wait_until_idle() -> Steps:
    yield None
    while get_scheduler().task or get_addon().tasks.live_update.live_updater.timer.is_running:
        yield None
    yield None


def get_displayed_result() -> Any:
    """Return the result that the panel displays."""
    return get_addon().store.selection.selection.get_result(bpy.context)


def press_key(key: str, area_type: str = "VIEW_3D", **modifiers: bool) -> Steps:
    """Press and release `key` with the pointer over the editor of type `area_type`."""
    region = find_region(area_type)
    x, y = region.x + region.width // 3, region.y + region.height // 2
    for event_type, value, held_modifiers in (
        ("MOUSEMOVE", "NOTHING", {}),
        (key, "PRESS", modifiers),
        (key, "RELEASE", {}),
    ):
        get_window().event_simulate(event_type, value, x=x, y=y, **held_modifiers)
        yield None


def resize_timeline(height: int) -> Steps:
    """Drag the Timeline's upper edge until the editor is `height` pixels high."""
    timeline = find_area("DOPESHEET_EDITOR")
    start = timeline.x + timeline.width // 4, timeline.y + timeline.height + 1
    yield from drag_pointer(start, (start[0], timeline.y + height))


def take_screenshot(name: str) -> Steps:
    """Have `gui_driver` save the screen as `name`.png in the working directory."""
    for item in get_window().screen.areas:
        item.tag_redraw()
    yield 0.2
    yield 0.2
    request_path = Path(f"{name}.request")
    request_path.touch()
    while request_path.exists():
        yield None
