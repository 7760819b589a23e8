"""The format-independent representation of a skeleton and its evaluated motion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.ground import GroundSurface
from motion_judge.motion.kinematics import local_to_world
from motion_judge.motion.skin_mesh import SkinMesh


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Bones and their rest pose. A parent comes before its children, and there may be several roots."""

    names: tuple[str, ...]
    parents: tuple[int, ...]  # -1 for a root
    rest_rotations: FloatArray  # (bones, 4) WXYZ, relative to the parent
    rest_positions: FloatArray  # (bones, 3) in the source's units, relative to the parent
    tip_offsets: FloatArray  # (bones, 3) tail position in the bone's frame; zero if unspecified
    deform_mask: BoolArray | None = None  # (bones,) True for deform bones; None if unspecified
    declared_roles: tuple[tuple[str, int], ...] = ()  # (role, bone index) pairs from the file, as in VRM
    # Local rotations and positions of the pose that a skin is bound in, where the source has bind matrices.
    bind_pose: tuple[FloatArray, FloatArray] | None = None
    skin: SkinMesh | None = None  # the meshes that the bones move, where the source has any
    skin_error: str = ""  # why `skin` is None although the source has meshes

    def get_rest_transforms(self) -> tuple[FloatArray, FloatArray]:
        """Return the world rotations (bones, 4) and positions (bones, 3) of the rest pose."""
        world_rotations, world_positions = self._rest_world_transforms
        return world_rotations.copy(), world_positions.copy()

    @cached_property
    def _rest_world_transforms(self) -> tuple[FloatArray, FloatArray]:
        return local_to_world(self.parents, self.rest_rotations, self.rest_positions)


@dataclass(frozen=True, eq=False)
class Clip:
    """Uniformly sampled poses in float32 and right-handed coordinates, with scale apart and mirroring removed."""

    skeleton: Skeleton
    rotations: FloatArray  # (samples, bones, 4) WXYZ, relative to the parent; a root's are in the world
    positions: FloatArray  # (samples, bones, 3) relative to the parent; metres where the source has units
    fps: float  # samples per second
    first_frame: float = 0.0  # source frame number of the first sample
    frame_step: float = 1.0  # source frames from one sample to the next
    source: str = ""
    path: Path | None = None  # absolute path of the file, where `source` is relative
    armature: str = ""
    action: str = ""
    up_axis: Literal["y", "z"] | None = None  # the up axis, where the format fixes one
    is_cyclic: bool = False  # the source marks the action as a loop
    # (samples, 3) world scale along the bone's axes, over its rest scale, for each bone where that is not 1.
    scales: Mapping[int, FloatArray] = field(default_factory=dict)
    has_sparse_keys: bool = False  # the source interpolates between keys that are several frames apart
    ignored_curves: Mapping[str, str] = field(default_factory=dict)  # bone name to why its keys have no effect
    ground: tuple[GroundSurface, ...] = ()  # the scene's surfaces to stand on; empty for a flat floor
    has_twist: bool = True  # False if rotations were derived from joint positions only
    has_root_translation: bool = True  # False where the source stores rotations only
    notes: tuple[str, ...] = ()  # user-facing notes on features that the reader does not support
    overrides: Mapping[str, Any] = field(default_factory=dict)  # settings stored in the source; override the config

    def __len__(self) -> int:
        return len(self.rotations)

    def get_world_transforms(self, bones: Sequence[int] | None = None) -> tuple[FloatArray, FloatArray]:
        """Return the world rotations (samples, bones, 4) and positions (samples, bones, 3) of `bones` (default all)."""
        parents = self.skeleton.parents
        world_rotations, world_positions = map_chunks(
            lambda sample_slice: local_to_world(
                parents, self.rotations[sample_slice], self.positions[sample_slice], bones
            ),
            len(self),
        )
        return world_rotations, world_positions
