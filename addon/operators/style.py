"""Operators for the style map, style drift, style transfer and motion generation."""

import bpy
from bpy.types import Context, Object, Operator

from ..client.messages import StyleGenerateOptions, StyleTransferOptions
from ..runtime.scheduler import Steps
from ..scene import curve_paths
from ..scene.errors import SceneError
from ..tasks.style import StyleSource, generate_motion, map_styles, measure_drift, transfer_style
from .base import TaskOperator


def _get_style_source(context: Context, armature: Object) -> StyleSource:
    settings = context.window_manager.motion_judge.style
    if settings.kind == "FILE":
        return StyleSource.from_file(bpy.path.abspath(settings.file))
    return StyleSource.from_action(context.scene, armature, settings.action)


class MOTION_JUDGE_OT_style_map(TaskOperator, Operator):
    """Lay out the armature's actions by their style, and find those that do not fit the rest"""

    bl_idname = "motion_judge.style_map"
    bl_label = "Map Actions"

    def create_steps(self, context: Context, armature: Object) -> Steps:
        context.window_manager.motion_judge.display.show_map = True
        return map_styles(context.scene, armature)


class MOTION_JUDGE_OT_style_drift(TaskOperator, Operator):
    """Show on the timeline where the active action drifts from this style"""

    bl_idname = "motion_judge.style_drift"
    bl_label = "Show Drift"

    def create_steps(self, context: Context, armature: Object) -> Steps:
        return measure_drift(context.scene, armature, _get_style_source(context, armature))


class MOTION_JUDGE_OT_style_transfer(TaskOperator, Operator):
    """Make a new action with the active one's path and timing, in this style"""

    bl_idname = "motion_judge.style_transfer"
    bl_label = "Transfer"
    modifies_data = True

    def create_steps(self, context: Context, armature: Object) -> Steps:
        settings, style = context.window_manager.motion_judge.style, _get_style_source(context, armature)
        options = StyleTransferOptions(file=style.file, strength=settings.strength, variation=settings.variation)
        return transfer_style(context.scene, armature, style, options)


class MOTION_JUDGE_OT_style_generate(TaskOperator, Operator):
    """Make a new action in this style, along the curve or straight ahead"""

    bl_idname = "motion_judge.style_generate"
    bl_label = "Generate"
    modifies_data = True

    def create_steps(self, context: Context, armature: Object) -> Steps:
        scene, settings = context.scene, context.window_manager.motion_judge.style
        curve = scene.objects.get(settings.curve)
        if settings.curve and (curve is None or curve.type != "CURVE"):
            raise SceneError(f"The scene has no curve '{settings.curve}'. Choose another, or none for a straight line.")
        path = curve_paths.get_world_points(scene, curve) if curve else []
        style = _get_style_source(context, armature)
        options = StyleGenerateOptions(
            file=style.file,
            path=path,
            seconds=None if curve else settings.seconds,
            seed=settings.seed,
            variation=settings.variation,
        )
        return generate_motion(scene, armature, style, options)


CLASSES = (
    MOTION_JUDGE_OT_style_map,
    MOTION_JUDGE_OT_style_drift,
    MOTION_JUDGE_OT_style_transfer,
    MOTION_JUDGE_OT_style_generate,
)
