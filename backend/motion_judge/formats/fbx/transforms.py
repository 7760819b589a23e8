"""Computes world matrices from the translation, rotation and scale properties of FBX models."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.fbx.document import FbxDocument, Properties
from motion_judge.formats.fbx.elements import FbxError
from motion_judge.motion import rotations as rot
from motion_judge.motion.euler import euler_to_quat
from motion_judge.motion.kinematics import local_to_world

TRANSFORM_PROPERTIES = (b"Lcl Translation", b"Lcl Rotation", b"Lcl Scaling")
TRANSLATION, ROTATION, SCALING = range(3)  # indices into TRANSFORM_PROPERTIES
_ROTATION_ORDERS = {1: "YZX", 2: "XZY", 3: "ZXY", 4: "YXZ", 5: "XYZ"}  # by RotationOrder, outermost axis first
_DEFAULT_ORDER = "ZYX"
_SCALE_TOLERANCE = 1e-5  # relative; exporters leave rounding noise in scale curves


class InheritType(IntEnum):
    SCALE_ALONG_CHILD_AXES = 0  # RrSs, as in MotionBuilder
    PARENT_MATRIX = 1  # RSrs
    IGNORE_PARENT_SCALE = 2  # Rrs, which is Maya's segment scale compensation


def angles_to_quat(angles: FloatArray, order: str = _DEFAULT_ORDER) -> FloatArray:
    """Convert (..., 3) X, Y and Z `angles` in degrees to (..., 4) quaternions. `order` has the outermost first."""
    axes = get_axis_indices(order)
    return euler_to_quat(axes, [np.asarray(angles[..., axis], float) for axis in axes])


def get_axis_indices(order: str) -> list[int]:
    return ["XYZ".index(axis) for axis in order]


def read_scene_matrix(settings: Properties) -> FloatArray:
    """Return the (3, 3) matrix from the file's axes and units to metres with Z up and -Y in front."""
    right, front, up = (
        np.copysign(1, settings.get_number(name + b"Sign", 1)) * (np.arange(3) == settings.get_number(name, default))
        for name, default in ((b"CoordAxis", 0), (b"FrontAxis", 2), (b"UpAxis", 1))
    )
    matrix: FloatArray = np.stack([right, -front, up]) * settings.get_number(b"UnitScaleFactor", 1) / 100
    if not np.linalg.det(matrix):
        raise FbxError("its GlobalSettings do not define three axes and a unit. Export it again.")
    return matrix


@dataclass(frozen=True)
class NodePoses:
    """Arrays of shape (nodes, samples, ...) that describe evaluated nodes."""

    matrices: FloatArray  # (3, 4) in the world
    translation_bases: FloatArray  # (3, 3) from a change in Lcl Translation to the world
    scales: FloatArray  # (3,) the scale that is applied along the node's own axes


class NodeHierarchy:
    """The static transform properties of `models`, in which a parent comes before its children.

    A local matrix is T * Roffset * Rpivot * Rpre * R * Rpost^-1 * Rpivot^-1 * Soffset * Spivot * S * Spivot^-1.
    """

    def __init__(self, document: FbxDocument, models: Sequence[int], parents: Sequence[int]) -> None:
        self._parents, self.scene_matrix = parents, read_scene_matrix(document.settings)
        nodes = [document.read_properties(model) for model in models]

        def read_vectors(name: bytes, default: float = 0.0) -> FloatArray:
            return np.array([node.get_vector(name, [default] * 3) for node in nodes], float)[:, None]

        # (nodes, 1, 3, 3): the value of each of TRANSFORM_PROPERTIES without animation
        self.default_values: FloatArray = np.stack(list(map(read_vectors, TRANSFORM_PROPERTIES, (0, 0, 1))), axis=2)
        uses_rotation_space = [
            bool(node.get_number(b"RotationActive", 1)) and not node.get_number(b"RotationSpaceForLimitOnly")
            for node in nodes
        ]
        self.orders = [
            _ROTATION_ORDERS.get(int(node.get_number(b"RotationOrder")) * is_used, _DEFAULT_ORDER)
            for node, is_used in zip(nodes, uses_rotation_space, strict=True)
        ]
        self.pre_rotations, self.post_rotations = (
            angles_to_quat(read_vectors(name) * np.reshape(uses_rotation_space, (-1, 1, 1)))
            for name in (b"PreRotation", b"PostRotation")
        )
        self._inherit_types = [node.get_number(b"InheritType", InheritType.PARENT_MATRIX) for node in nodes]
        rotation_pivots, self._scaling_pivots = read_vectors(b"RotationPivot"), read_vectors(b"ScalingPivot")
        self._outer_offsets = read_vectors(b"RotationOffset") + rotation_pivots
        self._inner_offsets = read_vectors(b"ScalingOffset") + self._scaling_pivots - rotation_pivots

    def compute_local_rotations(self, node: int | list[int], angles: FloatArray, order: str) -> FloatArray:
        """Return the quaternions of `node` relative to its parent, for (..., samples, 3) Lcl Rotation `angles`."""
        return rot.multiply_quats(
            rot.multiply_quats(self.pre_rotations[node], angles_to_quat(angles, order)),
            rot.invert_quats(self.post_rotations[node]),
        )

    def compute_pivot_offsets(self, node: int | slice, scales: FloatArray) -> FloatArray:
        """Return the (..., samples, 3) vectors from the rotation pivot to the origin of `node`, before rotation."""
        return self._inner_offsets[node] - scales * self._scaling_pivots[node]

    def evaluate(self, values: FloatArray) -> NodePoses:
        """Return the poses for the (nodes, samples, 3, 3) `values` of TRANSFORM_PROPERTIES."""
        (quats, translations), scales = self._compute_local_transforms(values), values[:, :, SCALING].copy()
        # The loop converts `axes` to the world. They exclude the node's own entry in `scales`.
        axes = rot.quat_to_matrix(quats)
        matrices, bases = np.zeros((*values.shape[:2], 3, 4)), np.empty(axes.shape)
        scale_sources = [-1] * len(self._parents)  # the ancestor whose scale applies along the node's own axes
        for node, (parent, inherit_type) in enumerate(zip(self._parents, self._inherit_types, strict=True)):
            bases[node] = parent_axes = matrices[parent, ..., :3] if parent >= 0 else self.scene_matrix
            if parent >= 0 and inherit_type in (InheritType.SCALE_ALONG_CHILD_AXES, InheritType.IGNORE_PARENT_SCALE):
                parent_axes = axes[parent]
                is_ignored = inherit_type == InheritType.IGNORE_PARENT_SCALE
                scale_sources[node] = source = scale_sources[parent] if is_ignored else parent
                scales[node] *= scales[source] if source >= 0 else 1
            axes[node] = parent_axes @ axes[node]
            matrices[node, ..., :3] = axes[node] * scales[node, :, None]
            origin = matrices[parent, ..., 3] if parent >= 0 else 0
            matrices[node, ..., 3] = origin + rot.dot(bases[node], translations[node, :, None])
        return NodePoses(matrices, bases, scales)

    @cached_property
    def default_poses(self) -> NodePoses:
        return self.evaluate(self.default_values)

    def is_rigid(self, values: FloatArray) -> bool:
        """Return whether each node keeps one positive, uniform scale in `values`, and the axes are right-handed."""
        default_scales = self.default_values[:, :, SCALING]
        deviations = (np.abs(scales - default_scales[..., :1]) for scales in (default_scales, values[:, :, SCALING]))
        return bool(np.linalg.det(self.scene_matrix) > 0) and all(
            (deviation < _SCALE_TOLERANCE * default_scales[..., :1]).all() for deviation in deviations
        )

    def evaluate_rigid(self, values: FloatArray, bones: Sequence[int]) -> tuple[FloatArray, FloatArray]:
        """Return the local rotations and positions of the nodes `bones` as a `Clip` has them, if `is_rigid`.

        This avoids world matrices, which take most of the time of `evaluate`.
        """
        quats, translations = self._compute_local_transforms(values)
        translations *= rot.compute_norm(self.default_poses.translation_bases[..., 0])[..., None]  # to metres
        quats, translations = quats.swapaxes(0, 1), translations.swapaxes(0, 1)
        bone_set = set(bones)
        roots = [node for node in bones if self._parents[node] not in bone_set]
        root_quats, root_positions = local_to_world(self._parents, quats, translations, roots)
        scene_rotation = rot.matrix_to_quat(rot.normalize_vectors(self.scene_matrix))
        quats[:, roots] = rot.multiply_quats(scene_rotation, root_quats)
        translations[:, roots] = rot.rotate_vectors(scene_rotation, root_positions)
        return quats[:, bones], translations[:, bones]

    def _compute_local_transforms(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the (nodes, samples, 4) rotations and (nodes, samples, 3) translations with pivots applied."""
        quats, angles = np.empty((*values.shape[:2], 4)), values[:, :, ROTATION]
        nodes_by_group = defaultdict(list)
        for node, group in enumerate(zip(self.orders, (angles == angles[:, :1]).all(axis=(1, 2)), strict=True)):
            nodes_by_group[group].append(node)
        for (order, is_constant), nodes in nodes_by_group.items():
            quats[nodes] = self.compute_local_rotations(nodes, angles[nodes, : 1 if is_constant else None], order)
        translations = values[:, :, TRANSLATION] + self._outer_offsets
        if self._inner_offsets.any() or self._scaling_pivots.any():
            translations += rot.rotate_vectors(quats, self.compute_pivot_offsets(slice(None), values[:, :, SCALING]))
        return quats, translations
