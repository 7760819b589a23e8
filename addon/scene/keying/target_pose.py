"""The target poses that a correction defines, and the residual of a pose against them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Object
from numpy.typing import NDArray

from ..sampling.fcurve_evaluator import has_default_inheritance
from ..transforms import FloatArray, compute_norms, matrices_to_rotation_vectors, multiply_vectors, quats_to_matrices
from .control_solver import Poses, RigidTransform

VALIDATION_SAMPLE_COUNT = 24  # samples across the take that verify that nothing outside the correction changes
# Maximum position error in body sizes, and maximum rotation error in radians.
POSITION_TOLERANCE, LOOSE_POSITION_TOLERANCE, ROTATION_TOLERANCE = 0.012, 0.035, np.radians(3)
_LOOSE_POSITION_ROLES = ("lower_arm", "lower_leg", "spine", "neck")  # IK and B-Bone spines constrain these joints
_ROTATION_CHECKED_ROLES = ("hips", "chest", "head", "hand", "foot")
_ORIGIN_TOLERANCE = 2e-3  # body sizes; a joint further from its recorded position makes the correction stale
_RIGID_TOLERANCE = 5e-5  # quaternion components and body sizes; a smaller change would get no key
_FLOAT32_TOLERANCE = 1e-5  # relative to the largest coordinate


class Residual(NamedTuple):
    """The error of a pose against the target, with the bone and the sample at which it is largest."""

    max_ratio: float  # the largest ratio of error to tolerance
    bone: str
    sample_index: int
    ratio_sum: float  # over all bones and samples


class TargetPose:
    """Loads the file that the backend's `Correction.save_npz` writes. Indices refer to samples of the take."""

    def __init__(self, path: Path, sample_count: int) -> None:
        with np.load(path) as archive:
            self.changed_indices: NDArray[Any] = archive["rows"]
            self.names: list[str] = archive["names"].tolist()
            self.roles = dict(zip(self.names, archive["roles"].tolist(), strict=True))
            self.body_size = float(archive["size"])
            self._origins = archive["origins"]
            self._delta_rotations = archive["turns"]
            self._translations = archive["shifts"]
        validation_indices = np.linspace(0, sample_count - 1, VALIDATION_SAMPLE_COUNT).round().astype(int)
        neighbour_indices = np.add.outer(self.changed_indices, [-2, -1, 0, 1, 2]).reshape(-1)
        self.sample_indices = np.unique(np.r_[validation_indices, np.clip(neighbour_indices, 0, sample_count - 1)])
        self.is_changed = np.isin(self.sample_indices, self.changed_indices)
        self._target_rotations: dict[str, FloatArray] = {}
        self._target_positions: dict[str, FloatArray] = {}

    def remove_rigid_bones(self, armature: Object) -> None:
        """Omit the bones that follow their parents without keys and have no role, as fingers do."""
        indices, is_kept = {name: index for index, name in enumerate(self.names)}, dict[str, bool]()
        for bone in reversed(armature.data.bones.values()) if any(self.roles.values()) else ():  # children first
            is_kept[bone.name] = (
                bool(self.roles.get(bone.name) or armature.pose.bones[bone.name].constraints)
                or is_kept.get(bone.name, False)
                or not (bone.parent and bone.parent.name in indices and has_default_inheritance(bone))
                or (bone.name in indices and not self._is_rigid(indices[bone.name], indices[bone.parent.name]))
            )
            if bone.parent and is_kept[bone.name]:
                is_kept[bone.parent.name] = True
        self.names = [name for name in self.names if is_kept.get(name, True)]
        kept_indices = [indices[name] for name in self.names]
        self._origins, self._delta_rotations, self._translations = (
            array[:, kept_indices] for array in (self._origins, self._delta_rotations, self._translations)
        )

    @property
    def torso_reference_bone(self) -> str:
        """The name of the hips or the chest bone, whichever the correction rotates less."""
        candidates = [index for index, name in enumerate(self.names) if self.roles[name] in ("hips", "chest")] or [0]
        return self.names[
            min(candidates, key=lambda index: np.linalg.norm(self._delta_rotations[:, index, 1:], axis=1).sum())
        ]

    def initialize_targets(self, poses: Poses) -> bool:
        """Compute the targets from the uncorrected `poses` at `sample_indices`.

        Return False if `poses` differ from those for which the correction was computed.
        """
        is_current = True
        for index, name in enumerate(self.names):
            rotations, positions = poses.get_rotations(name).copy(), poses.get_positions(name).copy()
            tolerance = _ORIGIN_TOLERANCE * self.body_size + _FLOAT32_TOLERANCE * np.abs(positions).max()
            is_current &= bool(np.abs(positions[self.is_changed] - self._origins[:, index]).max() < tolerance)
            rotations[self.is_changed] = quats_to_matrices(self._delta_rotations[:, index]) @ rotations[self.is_changed]
            positions[self.is_changed] += self._translations[:, index]
            self._target_rotations[name], self._target_positions[name] = rotations, positions
        return is_current

    def compute_corrections(self, poses: Poses, indices: NDArray[Any]) -> dict[str, RigidTransform]:
        """Return the remaining transform of each bone, given its `poses` at `sample_indices[indices]`."""
        return {name: self._compute_correction(name, poses, indices) for name in self.names}

    def compute_residual(self, poses: Poses) -> Residual:
        """Return the residual of `poses` at `sample_indices`.

        Only the bones with a humanoid role are checked, unless the correction moves none of them.
        """
        has_role = np.array([bool(self.roles[name]) for name in self.names])
        changes = self._delta_rotations[:, has_role, 1:], self._translations[:, has_role] / self.body_size
        is_role_moved = np.abs(changes).max(initial=0) > _RIGID_TOLERANCE
        checked_bones = [name for name in self.names if self.roles[name] or not is_role_moved]
        corrections = {name: self._compute_correction(name, poses, slice(None)) for name in checked_bones}
        distances = np.array(
            [np.linalg.norm(corrections[name].end - corrections[name].start, axis=1) for name in checked_bones]
        )
        angles = np.array(
            [np.linalg.norm(matrices_to_rotation_vectors(corrections[name].rotation), axis=1) for name in checked_bones]
        )
        roles = [self.roles[name] for name in checked_bones]
        position_tolerances = self.body_size * np.array(
            [LOOSE_POSITION_TOLERANCE if role.endswith(_LOOSE_POSITION_ROLES) else POSITION_TOLERANCE for role in roles]
        )
        rotation_tolerances = np.array(
            [ROTATION_TOLERANCE if role.endswith(_ROTATION_CHECKED_ROLES) or not role else np.pi for role in roles]
        )
        ratios = np.nan_to_num(
            np.maximum(distances / position_tolerances[:, None], angles / rotation_tolerances[:, None]), nan=np.inf
        )
        bone_index, index = np.unravel_index(ratios.argmax(), ratios.shape)
        return Residual(
            float(ratios.max()), checked_bones[bone_index], int(self.sample_indices[index]), float(ratios.sum())
        )

    def _is_rigid(self, index: int, parent: int) -> bool:
        """Return whether the correction moves the bone at `index` together with the bone at `parent`."""
        quats, parent_quats = self._delta_rotations[:, index], self._delta_rotations[:, parent]
        if (
            np.minimum(compute_norms(quats - parent_quats), compute_norms(quats + parent_quats)).max()
            > _RIGID_TOLERANCE
        ):
            return False
        offsets = self._origins[:, index] - self._origins[:, parent]
        translations = self._translations[:, parent] + multiply_vectors(quats_to_matrices(quats), offsets) - offsets
        return bool(np.abs(self._translations[:, index] - translations).max() <= _RIGID_TOLERANCE * self.body_size)

    def _compute_correction(self, name: str, poses: Poses, indices: NDArray[Any] | slice) -> RigidTransform:
        return RigidTransform(
            self._target_rotations[name][indices] @ poses.get_rotations(name).swapaxes(1, 2),
            poses.get_positions(name),
            self._target_positions[name][indices],
        )
