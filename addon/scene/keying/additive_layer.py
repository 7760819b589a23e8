"""Converts the difference between a working copy and its original to an NLA strip in Combine mode."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from bpy.types import Action, FCurve, NlaStrip, Object, Scene
from mathutils import Quaternion
from numpy.typing import NDArray

from .. import actions
from ..curve_values import evaluate_curve
from ..errors import SceneError
from ..sampling import takes
from ..transforms import REST_VALUES, FloatArray
from . import keyframes, sparse_keys, versions, working_copy

LAYER_TOLERANCE = 5e-4  # radians, quaternion components, scale factors or fractions of the armature's size
_MIN_DIFFERENCE = 1e-5
CurveMap = Mapping[tuple[str, int], FCurve]


def convert_to_layer(scene: Scene, armature: Object, original: Action, fixed: Action) -> NlaStrip:
    """Replace the active action with an NLA strip of `original`, under a strip that adds the changes of `fixed`.

    Return the upper strip, whose influence is animatable. Raises SceneError if the NLA could not play the same motion.
    """
    animation = armature.animation_data
    if animation.use_tweak_mode or not animation.use_nla or any(track.is_solo for track in animation.nla_tracks):
        raise SceneError("Leave tweak mode, enable the NLA and turn off any solo track first.")
    if animation.action_blend_type != "REPLACE" or animation.action_influence < 1:
        raise SceneError("A layer requires the action's blending to be Replace, with an influence of 1.")
    frames = working_copy.get_action_frames(scene, takes.plan_action(scene, armature, fixed))
    layer_keys = _compute_layer_keys(armature, original, fixed, frames) if len(frames) > 1 else {}
    if not layer_keys:
        raise SceneError(f"'{fixed.name}' has the same motion as '{original.name}', so the layer would be empty.")
    layer = fixed.copy()  # which has the same slots
    layer.name, layer.use_fake_user = f"{original.name} fix layer", False
    del layer[actions.FIX_PROPERTY]
    layer.use_frame_range, layer.frame_start, layer.frame_end = True, frames[0], frames[-1]
    for container in working_copy.list_fcurve_containers(layer):
        container.fcurves.clear()
    slots = [working_copy.find_matching_slot(armature, animation.action, action) for action in (original, layer)]
    container = working_copy.get_fcurve_container(layer, slots[1])
    for (path, index, group), keys in layer_keys.items():
        keyframes.write_keys(working_copy.ensure_fcurve(container, path, index, group), keys)
    animation.action = None
    versions.reset_unkeyed_values(armature, fixed)
    for action, slot in zip((original, layer), slots, strict=True):
        track = animation.nla_tracks.new()
        strip = track.strips.new(action.name, round(action.frame_range[0]), action)
        track.name, strip.frame_start_ui, strip.extrapolation = action.name, action.frame_range[0], "HOLD"
        if slot:
            strip.action_slot = slot
    strip.blend_type, strip.influence = "COMBINE", 1
    strip.use_animated_influence = True
    return strip


def _compute_layer_keys(
    armature: Object, original: Action, fixed: Action, frames: FloatArray
) -> dict[tuple[str, int, str], NDArray[Any]]:
    """Return the keys of the layer by data path, index and group name."""
    old_curves, new_curves = (
        {(curve.data_path, curve.array_index): curve for curve in actions.list_fcurves(action, armature)}
        for action in (original, fixed)
    )
    groups = {path: curve.group.name if curve.group else path for (path, _), curve in new_curves.items()}
    is_baked, layer_keys = keyframes.is_baked(list(new_curves.values()), frames), {}
    size = max(max(bone.tail_local.length for bone in armature.data.bones), _MIN_DIFFERENCE)
    for path, group in groups.items():
        if (name := path.rpartition(".")[2]) not in REST_VALUES:
            continue
        old_values, new_values = (_evaluate_property(curves, path, frames) for curves in (old_curves, new_curves))
        unit = size if name == "location" else 1
        if np.abs(new_values - old_values).max() <= _MIN_DIFFERENCE * unit:
            continue
        for index, values in enumerate(_compute_combine_values(name, old_values, new_values).T):
            rest_value = REST_VALUES[name][index]
            is_changed = np.abs(values - rest_value) > _MIN_DIFFERENCE * unit
            if is_changed.any() or name == "rotation_quaternion":
                segments = keyframes.find_segments(frames, values, is_changed, keyframes.dilate_mask(is_changed))
                layer_keys[path, index, group] = _create_layer_keys(
                    segments, frames[0], rest_value, None if is_baked else LAYER_TOLERANCE * unit
                )
    return layer_keys


def _evaluate_property(curves: CurveMap, path: str, frames: FloatArray) -> FloatArray:
    """Return the (frames, components) values of `path`. The NLA gives a component without keys its rest value."""
    columns = []
    for index, rest_value in enumerate(REST_VALUES[path.rpartition(".")[2]]):
        curve = curves.get((path, index))
        is_keyed = curve is not None and not curve.is_empty and not curve.mute
        columns.append(evaluate_curve(curve, frames) if is_keyed else np.full(len(frames), rest_value))
    return np.array(columns, float).T


def _compute_combine_values(name: str, old_values: FloatArray, new_values: FloatArray) -> FloatArray:
    """Return the values of the property `name` that Blender's Combine mode needs to turn the old into the new."""
    if name == "rotation_quaternion":
        pairs = zip(old_values, new_values, strict=True)
        quats = np.array([Quaternion(old).normalized().inverted() @ Quaternion(new).normalized() for old, new in pairs])
        quats[0] *= np.copysign(1, quats[0, 0])
        quats[1:] *= np.cumprod(np.copysign(1, (quats[1:] * quats[:-1]).sum(axis=1)))[:, None]
        return quats
    if name == "scale":
        return np.divide(new_values, old_values, out=np.ones_like(new_values), where=old_values != 0)
    return new_values - old_values + REST_VALUES[name]


def _create_layer_keys(
    segments: list[keyframes.KeySegment], first_frame: float, rest_value: float, tolerance: float | None
) -> NDArray[Any]:
    """Return keys that have `rest_value` outside `segments`. They are baked if `tolerance` is None."""
    keys = keyframes.create_constant_key(first_frame, rest_value)
    if tolerance is None:
        return keyframes.splice_keys(keys, segments)
    for segment in segments:
        frames, targets = sparse_keys.add_subframes(segment)
        keys = sparse_keys.fit_keys(keys, frames, targets - rest_value, segment.pinned, tolerance)
    return keys
