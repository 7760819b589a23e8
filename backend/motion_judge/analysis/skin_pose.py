"""Poses the points of a `SkinShape` by linear blend skinning, in the Y-up world of `JointMotion` and in body sizes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from motion_judge.analysis.skin_shape import SkinPoints, SkinShape
from motion_judge.common.array_types import FloatArray, IntArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import local_to_world
from motion_judge.rig.up_axis import get_y_up_rotation


@dataclass(frozen=True, eq=False)
class PosedSkin:
    """A shape on the bones of a clip, without any implied root motion."""

    shape: SkinShape
    clip: Clip
    up_axis: str
    body_size: float
    first_sample: int = 0  # the sample of `clip` that has index 0

    def get_bone_transforms(self, sample_indices: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the (samples, slots, 4) world rotations and (samples, slots, 3) positions of the shape's bones."""
        clip, indices, to_y_up = self.clip, sample_indices + self.first_sample, get_y_up_rotation(self.up_axis)
        rotations, positions = local_to_world(
            clip.skeleton.parents, clip.rotations[indices], clip.positions[indices], self.shape.bones
        )
        return rot.multiply_quats(to_y_up, rotations), rot.rotate_vectors(to_y_up, positions) / self.body_size

    def compute_matrices(
        self, sample_indices: IntArray, transforms: tuple[FloatArray, FloatArray] | None = None
    ) -> FloatArray:
        """Return the (samples, slots, 3, 4) matrices from the bind pose to the world.

        `transforms` replaces the result of `get_bone_transforms`.
        """
        rotations, positions = map(to_float32, transforms or self.get_bone_transforms(sample_indices))
        axes = rot.quat_to_matrix(rotations) / np.float32(self.body_size)
        for slot, bone in enumerate(self.shape.bones):
            if bone in self.clip.scales:
                axes[:, slot] *= self.clip.scales[bone][sample_indices + self.first_sample, None]
        matrices = np.empty((*axes.shape[:3], 4), np.float32)
        for slot, inverse_bind in enumerate(self._inverse_bind_matrices):  # one large product is faster than many
            matrices[:, slot] = (axes[:, slot].reshape(-1, 3) @ inverse_bind).reshape(-1, 3, 4)
        matrices[..., 3] += positions
        return matrices

    @cached_property
    def _inverse_bind_matrices(self) -> FloatArray:
        inverses = rot.invert_quats(self.shape.bind_rotations)
        offsets = rot.rotate_vectors(inverses, -self.shape.bind_positions)
        return to_float32(np.concatenate([rot.quat_to_matrix(inverses), offsets[..., None]], axis=-1))


class PointSkinner:
    """Skins one set of points with a single matrix product for any number of samples."""

    def __init__(self, points: SkinPoints) -> None:
        self._slots, columns = np.unique(points.slots, return_inverse=True)
        point_count = len(points.positions)
        weights = np.zeros((len(self._slots), point_count), np.float32)
        np.add.at(weights, (columns.reshape(points.slots.shape), np.arange(point_count)[:, None]), points.weights)
        homogeneous = np.vstack([points.positions.T, np.ones(point_count)])
        self._basis = to_float32(weights[:, None] * homogeneous).reshape(-1, point_count)

    def compute_positions(self, matrices: FloatArray) -> FloatArray:
        """Return the (samples, axes, points) world coordinates for (samples, slots, axes, 4) rows of matrices."""
        rows = matrices[:, self._slots].swapaxes(1, 2)
        return (rows.reshape(-1, len(self._basis)) @ self._basis).reshape(*rows.shape[:2], -1)
