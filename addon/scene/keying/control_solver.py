"""Computes a delta for each control from the current and the target poses of the measured bones.

A delta is exact for a control with default parent inheritance. Otherwise it is an approximation that the next iteration
refines.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from bpy.types import Object, PoseBone
from numpy.typing import NDArray

from ..transforms import (
    FloatArray,
    compute_norms,
    compute_shortest_arc,
    compute_twist_angles,
    matrices_to_rotation_vectors,
    multiply_vectors,
    normalize_vectors,
    quats_to_matrices,
)
from .bindings import Binding, Switch

_TRANSLATION_MODES = ("translate", "pole")  # modes that do not rotate the control
_SWITCH_TOLERANCE = 1e-3  # a switch this close to its disabled value has no visible influence
_STRAIGHT_LIMB_DAMPING = 1e-3  # fraction of the squared limb length; a straight limb has no defined pole angle


@dataclass(frozen=True)
class Poses:
    """World matrices of selected bones at selected samples, in metres."""

    matrices: Mapping[str, FloatArray]  # (samples, 3, 4); "" is the armature object
    switches: Mapping[tuple[str, str], FloatArray]  # (samples,) by bone and property
    _rotations: dict[str, FloatArray] = field(default_factory=dict)

    def get_rotations(self, bone: str) -> FloatArray:
        """Return the cached (samples, 3, 3) world axes of `bone` without scale or shear. Mirroring is preserved."""
        if bone not in self._rotations:
            linear = self.matrices[bone][..., :3]
            y = normalize_vectors(linear[..., 1])
            x = normalize_vectors(np.cross(y, linear[..., 2]))
            handedness = np.sign(np.einsum("ni,ni->n", x, linear[..., 0]))[:, None]
            self._rotations[bone] = np.stack([x * handedness, y, np.cross(x, y)], axis=-1)
        return self._rotations[bone]

    def get_positions(self, bone: str) -> FloatArray:
        """Return the (samples, 3) world positions of the head of `bone`."""
        return self.matrices[bone][..., 3]

    def is_enabled(self, switch: Switch) -> NDArray[np.bool_]:
        return np.abs(self.switches[switch.bone, switch.name] - switch.disabled_value) > _SWITCH_TOLERANCE


class RigidTransform(NamedTuple):
    """A world-space rotation about the point `start`, combined with a translation from `start` to `end`."""

    rotation: FloatArray  # (samples, 3, 3)
    start: FloatArray  # (samples, 3)
    end: FloatArray

    def transform_points(self, points: FloatArray) -> FloatArray:
        return self.end + multiply_vectors(self.rotation, points - self.start)

    def inverse_transform_points(self, points: FloatArray) -> FloatArray:
        return self.start + multiply_vectors(self.rotation.swapaxes(1, 2), points - self.end)


class ControlDelta(NamedTuple):
    control: str
    kind: str  # "rotate": rotation vectors in bone space; "translate": location deltas; "swivel": Y rotation deltas
    values: FloatArray  # (samples, 3)
    magnitudes: FloatArray  # (samples,) radians or metres


def compute_control_deltas(
    armature: Object,
    bindings: Sequence[Binding],
    equivalent_bones: Mapping[str, str],
    poses: Poses,
    corrections: Mapping[str, RigidTransform],
    is_first_iteration: bool,
) -> Iterator[ControlDelta]:
    """Yield the control deltas for `bindings`. `corrections` is the remaining transform of each measured bone."""
    sample_count = len(poses.matrices[""])
    identity = RigidTransform(
        np.broadcast_to(np.eye(3), (sample_count, 3, 3)), np.zeros((sample_count, 3)), np.zeros((sample_count, 3))
    )
    transforms = {equivalent: corrections[name] for equivalent, name in equivalent_bones.items()}
    binding_transforms = [
        (binding, _compute_binding_transform(binding, poses, transforms, is_first_iteration)) for binding in bindings
    ]
    for binding, transform in binding_transforms:
        if binding.mode in _TRANSLATION_MODES:
            positions = poses.get_positions(binding.control)
            transforms.setdefault(
                binding.control, RigidTransform(identity.rotation, positions, transform.transform_points(positions))
            )
        elif binding.mode != "swivel":
            transforms[binding.control] = transform
    emitted = set()
    for binding, transform in binding_transforms:
        bone = armature.pose.bones[binding.control]
        parent_transform = next(
            (transforms[ancestor.name] for ancestor in bone.parent_recursive if ancestor.name in transforms), identity
        )
        is_active = np.all([np.ones(sample_count, bool), *map(poses.is_enabled, binding.switches)], axis=0)[:, None]
        if binding.mode == "swivel":
            limb_axis = normalize_vectors(poses.get_positions(binding.joint_bone) - poses.get_positions(binding.bone))
            angles = compute_twist_angles(transform.rotation, limb_axis)[:, None] * is_active * (not is_first_iteration)
            yield ControlDelta(binding.control, "swivel", angles * [0, 1, 0], np.abs(angles[:, 0]))
            continue
        if binding.mode not in _TRANSLATION_MODES and (binding.control, "rotate") not in emitted:
            axes = poses.get_rotations(binding.control)
            local_rotations = axes.swapaxes(1, 2) @ parent_transform.rotation.swapaxes(1, 2) @ transform.rotation @ axes
            rotation_vectors = matrices_to_rotation_vectors(local_rotations) * is_active
            emitted.add((binding.control, "rotate"))
            yield ControlDelta(binding.control, "rotate", rotation_vectors, compute_norms(rotation_vectors))
        if binding.mode in ("transform", *_TRANSLATION_MODES) and (binding.control, "translate") not in emitted:
            positions = poses.get_positions(binding.control)
            target_positions = parent_transform.inverse_transform_points(transform.transform_points(positions))
            translations = (target_positions - positions) * is_active
            emitted.add((binding.control, "translate"))
            yield ControlDelta(
                binding.control,
                "translate",
                multiply_vectors(_compute_world_to_location(bone, poses), translations),
                compute_norms(translations),
            )


def _compute_binding_transform(
    binding: Binding, poses: Poses, corrections: Mapping[str, RigidTransform], is_first_iteration: bool
) -> RigidTransform:
    transform = corrections[binding.bone]
    if binding.mode == "transform" and binding.joint_bone:
        return corrections[binding.joint_bone]._replace(rotation=transform.rotation)
    if binding.mode in ("pole", "swivel") and binding.middle_bone in corrections and not is_first_iteration:
        return _compute_pole_rotation(
            poses.get_positions(binding.bone), poses.get_positions(binding.joint_bone), corrections[binding.middle_bone]
        )
    if binding.mode == "aim" and not is_first_iteration:
        bone_axis = poses.get_rotations(binding.bone)[..., 1]
        return transform._replace(
            rotation=compute_shortest_arc(bone_axis, multiply_vectors(transform.rotation, bone_axis))
        )
    return transform


def _compute_pole_rotation(root: FloatArray, end: FloatArray, middle: RigidTransform) -> RigidTransform:
    """Return the rotation about the axis from `root` to `end` that moves a knee or elbow to its target.

    The thigh's rotation cannot be used for this, because Rigify's upper thigh segment has no twist.
    """
    limb_axis = normalize_vectors(end - root)
    current_normal, target_normal = (np.cross(limb_axis, point - root) for point in (middle.start, middle.end))
    damping = _STRAIGHT_LIMB_DAMPING * ((end - root) ** 2).sum(axis=1)
    sines = (np.cross(current_normal, target_normal) * limb_axis).sum(axis=1)
    cosines = (current_normal * target_normal).sum(axis=1) + damping
    half_angles = np.arctan2(sines, cosines)[:, None] / 2
    return RigidTransform(
        quats_to_matrices(np.column_stack([np.cos(half_angles), np.sin(half_angles) * limb_axis])), root, root
    )


def _compute_world_to_location(bone: PoseBone, poses: Poses) -> FloatArray:
    """Return (samples, 3, 3) matrices that convert a world translation to a delta of `bone.location`."""
    parent_matrices = poses.matrices[bone.parent.name if bone.parent else ""][..., :3]
    rest = np.array(bone.bone.matrix) if bone.bone.use_local_location else np.eye(3)
    columns = (parent_matrices @ rest).swapaxes(1, 2)
    normals = np.cross(columns[:, [1, 2, 0]], columns[:, [2, 0, 1]])
    determinants = (columns[:, 0] * normals[:, 0]).sum(axis=1)
    # A parent with zero scale gives a zero delta.
    return normals / np.where(determinants == 0, np.inf, determinants)[:, None, None]
