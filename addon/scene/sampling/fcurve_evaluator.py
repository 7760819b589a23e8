"""Computes poses directly from F-curves, for a rig that only its action animates, as most imported rigs are.

This is several times faster than `frame_set`, which also triggers a full window redraw after each time slice.
"""

import contextlib
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from bpy.types import Bone, FCurve, Object, PoseBone, Scene
from mathutils import Matrix

from .. import actions, dependencies
from ..curve_values import evaluate_each_frame, interpolate_keys
from ..transforms import REST_VALUES, FloatArray, compose_matrices, get_rotation_property

_CURVE_SAMPLE_SECONDS, _BONE_SAMPLE_SECONDS = 5e-7, 4e-7  # approximate cost of one sample of one curve, and of one bone
_Channel = tuple[str, int]  # a curve's data path and index


class _Joint(NamedTuple):
    """The armature object or one of its bones."""

    parent: int  # index in the joint list; -1 for the object
    rest: FloatArray  # (4, 4) in the parent's space
    mode: str
    properties: list[list[_Channel]]  # location, rotation and scale


def supports_direct_evaluation(scene: Scene, armature: Object) -> bool:
    """Return whether the pose depends only on the rest pose and the transform curves of the active action."""
    return (
        scene.render.frame_map_old == scene.render.frame_map_new
        and not dependencies.is_scripted([armature])
        and not actions.get_animation_data(armature.data)
        and _uses_only_active_action(armature)
        and all(_is_unconstrained(owner) for owner in _iter_self_and_ancestors(armature))
        and all(
            ancestor.type == "EMPTY" and not actions.get_animation_data(ancestor)
            for ancestor in _iter_self_and_ancestors(armature.parent)
        )
        and _has_identity_delta_transform(armature)
        and all(has_default_inheritance(bone.bone) and not bone.constraints for bone in armature.pose.bones)
        and not _has_non_transform_fcurves(armature)
    )


class FCurveEvaluator:
    """Evaluates an armature for which `supports_direct_evaluation` is true.

    Only `bones` and their ancestors are computed. F-curves are looked up again in each time slice, because the user may
    delete one between slices.
    """

    def __init__(self, armature: Object, bones: Sequence[str]) -> None:
        self._armature = armature
        self._values: dict[_Channel, FloatArray] = {}  # shape (frames,), or (1,) for a constant channel
        self._evaluated_channels: list[_Channel] = []  # channels that require `FCurve.evaluate`
        parent_matrix = Matrix()
        for child in list(_iter_self_and_ancestors(armature))[:-1]:
            parent_matrix = child.parent.matrix_basis @ child.matrix_parent_inverse @ parent_matrix
        self._joints = [self._create_joint(armature, "", -1, parent_matrix)]
        all_bones, required_names = armature.data.bones.values(), set(bones)
        for bone in reversed(all_bones):  # Blender lists a parent before its children
            if bone.parent and bone.name in required_names:
                required_names.add(bone.parent.name)
        joint_indices = {
            bone: index for index, bone in enumerate((b for b in all_bones if b.name in required_names), 1)
        }
        self._output_indices = [0, *(joint_indices[armature.data.bones[name]] for name in bones)]
        for bone in joint_indices:
            rest = bone.parent.matrix_local.inverted() @ bone.matrix_local if bone.parent else bone.matrix_local
            pose_bone = armature.pose.bones[bone.name]
            joint = self._create_joint(
                pose_bone, f"{pose_bone.path_from_id()}.", joint_indices.get(bone.parent, 0), rest
            )
            if bone.use_connect:  # Blender ignores the location of a connected bone
                joint.properties[0][:] = [("", 0)] * 3
            self._joints.append(joint)
        self._values["", 0] = np.zeros(1, np.float32)

    def evaluate_chunks(
        self, frames: FloatArray, time_slice_seconds: float, max_chunk_size: int
    ) -> Generator[FloatArray, None, None]:
        """Yield world matrices (samples, 1 + bones, 4, 4), with the object at index 0.

        A time slice that only reads keys yields a chunk of zero samples.
        """
        pending = [channel for channel in _get_enabled_fcurves(self._armature) if channel in self._values]
        while pending:
            fcurves, deadline = _get_enabled_fcurves(self._armature), time.perf_counter() + time_slice_seconds
            while pending:
                channel = pending.pop()
                if channel in fcurves and (values := interpolate_keys(fcurves[channel], frames)) is not None:
                    self._values[channel] = values
                else:
                    self._evaluated_channels.append(channel)
                if time.perf_counter() > deadline:
                    break
            yield np.empty((0, len(self._output_indices), 4, 4), np.float32)
        sample_seconds = (
            len(self._evaluated_channels) * _CURVE_SAMPLE_SECONDS + len(self._joints) * _BONE_SAMPLE_SECONDS
        )
        chunk_size = int(min(max(time_slice_seconds / sample_seconds, 1), max_chunk_size))
        for start in range(0, len(frames), chunk_size):
            yield self._compute_poses(frames, slice(start, start + chunk_size))

    def _create_joint(self, owner: PoseBone | Object, prefix: str, parent: int, rest: Matrix) -> _Joint:
        properties = []
        for name in ("location", get_rotation_property(owner), "scale"):
            channel_values = {
                (prefix + name, index): np.array([value], np.float32)
                for index, value in enumerate(getattr(owner, name))
            }
            self._values |= channel_values
            properties.append(list(channel_values))
        return _Joint(parent, np.array(rest, np.float32), owner.rotation_mode, properties)

    def _compute_poses(self, frames: FloatArray, sample_slice: slice) -> FloatArray:
        curves, times = _get_enabled_fcurves(self._armature), frames[sample_slice]
        values = {
            channel: channel_values[sample_slice] if len(channel_values) > 1 else channel_values
            for channel, channel_values in self._values.items()
        }
        for channel in curves.keys() & self._evaluated_channels:
            values[channel] = evaluate_each_frame(curves[channel], times)
        world = np.empty((len(self._joints), len(times), 4, 4), np.float32)
        for mode in {joint.mode for joint in self._joints}:
            indices = [index for index, joint in enumerate(self._joints) if joint.mode == mode]
            properties = zip(*(self._joints[index].properties for index in indices), strict=True)
            location, rotation, scale = (_gather_components(values, channels, len(times)) for channels in properties)
            world[indices] = compose_matrices(location, rotation, scale, mode).reshape(len(indices), -1, 4, 4)
        for joint_world, joint in zip(world, self._joints, strict=True):
            if joint.parent < 0:
                joint_world[:] = joint.rest @ joint_world
            else:  # one large product is faster than one for each sample
                joint_world[:] = (world[joint.parent].reshape(-1, 4) @ joint.rest).reshape(-1, 4, 4) @ joint_world
        return world[self._output_indices].swapaxes(0, 1)


def _gather_components(
    values: Mapping[_Channel, FloatArray], channels_by_joint: Sequence[list[_Channel]], sample_count: int
) -> list[FloatArray]:
    """Return a (joints * samples,) array for each component of one property of several joints."""
    components = np.empty((len(channels_by_joint[0]), len(channels_by_joint), sample_count), np.float32)
    for joint, channels in enumerate(channels_by_joint):
        for component, channel in enumerate(channels):
            components[component, joint] = values[channel]
    return list(components.reshape(len(components), -1))


def _get_enabled_fcurves(armature: Object) -> dict[_Channel, FCurve]:
    """Return the valid, unmuted, non-empty F-curves of the active action, by channel."""
    action = actions.get_active_action(armature)
    return {
        (curve.data_path, curve.array_index): curve
        for curve in (actions.list_fcurves(action, armature) if action else ())
        if curve.is_valid and not (curve.is_empty or curve.mute)
    }


def _iter_self_and_ancestors(owner: Object | None) -> Iterator[Object]:
    while owner:
        yield owner
        owner = owner.parent


def _is_unconstrained(owner: Object) -> bool:
    return owner.parent_type == "OBJECT" and not (
        owner.constraints or owner.rigid_body or dependencies.list_drivers(owner)
    )


def has_default_inheritance(bone: Bone) -> bool:
    return bone.use_inherit_rotation and bone.inherit_scale == "FULL" and bone.use_local_location


def _has_identity_delta_transform(armature: Object) -> bool:
    return all(
        getattr(armature, f"delta_{name}")[:] == rest for name, rest in REST_VALUES.items() if "axis" not in name
    )


def _uses_only_active_action(armature: Object) -> bool:
    """Return whether only the active action is evaluated. Without an enabled NLA track, its blending is ignored."""
    animation, action = actions.get_animation_data(armature), actions.get_active_action(armature)
    if not (animation and action) or animation.use_tweak_mode:
        return False
    if actions.HAS_SLOTS and not (animation.action_slot and len(action.layers) == 1):
        return False
    # Blender does not always respect a muted group.
    if any(curve.group and curve.group.mute for curve in actions.list_fcurves(action, armature)):
        return False
    return not animation.use_nla or all(track.mute and not track.is_solo for track in animation.nla_tracks)


def _has_non_transform_fcurves(armature: Object) -> bool:
    """Return whether a curve animates a non-transform property. Custom properties and invalid paths do not count."""
    prefixes = ["", *(f"{bone.path_from_id()}." for bone in armature.pose.bones)]
    transform_paths = {prefix + name for prefix in prefixes for name in REST_VALUES}
    for path in {path for path, _ in _get_enabled_fcurves(armature)} - transform_paths:
        with contextlib.suppress(ValueError):
            armature.path_resolve(path)
            if not path.endswith('"]'):
                return True
    return False
