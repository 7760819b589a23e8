"""What an action's curves say that the sampled poses do not: how densely it is keyed, and which keys have no effect."""

from collections.abc import Sequence

import numpy as np
from bpy.types import FCurve, Object

from .. import actions
from ..transforms import get_rotation_property

MIN_SAMPLES_PER_SPARSE_KEY = 2
MIN_IGNORED_RANGE = 0.05  # radians, or quaternion components; a smaller range is not missed
_ROTATION_LABELS = {"rotation_quaternion": "Quaternion", "rotation_axis_angle": "Axis Angle", "rotation_euler": "Euler"}


def has_sparse_keys(fcurves: Sequence[FCurve], sample_count: int) -> bool:
    """Return whether there are curves, and even the densest has several samples between its keys."""
    key_count = max((len(curve.keyframe_points) for curve in fcurves), default=sample_count)
    return MIN_SAMPLES_PER_SPARSE_KEY * key_count < sample_count


def find_ignored_curves(fcurves: Sequence[FCurve], armature: Object) -> dict[str, str]:
    """Map each bone whose only rotation keys are for another rotation mode to that cause."""
    curves_by_path: dict[str, list[FCurve]] = {}
    for curve in fcurves:
        curves_by_path.setdefault(curve.data_path, []).append(curve)
    causes = {}
    for bone in armature.pose.bones:
        path, used_property = bone.path_from_id(), get_rotation_property(bone)
        if f"{path}.{used_property}" in curves_by_path:
            continue
        for name, label in _ROTATION_LABELS.items():
            if any(map(_is_moving, curves_by_path.get(f"{path}.{name}", ()))):
                causes[bone.name] = (
                    f"they are {label} curves, and the rotation mode is {_ROTATION_LABELS[used_property]}"
                )
    return causes


def _is_moving(curve: FCurve) -> bool:
    values = actions.read_property_array(curve.keyframe_points, "co", 2)[:, 1]
    return not curve.mute and len(values) > 1 and bool(np.ptp(values) > MIN_IGNORED_RANGE)
