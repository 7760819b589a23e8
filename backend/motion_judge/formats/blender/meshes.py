"""Reads the meshes that the add-on exported beside its samples."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.skin_assembly import MeshPart, attach_skin, create_rigid_part
from motion_judge.motion.clip import Skeleton

MAX_CACHED_SKIN_COUNT = 4

# The add-on's backend outlives its requests. It keeps the latest meshes, and with them their collision shapes.
_skinned_skeletons: dict[tuple[str, bytes], Skeleton] = {}


def attach_meshes(path: Path, skeleton: Skeleton, rest_matrices: FloatArray) -> Skeleton:
    """Return `skeleton` with the meshes in the .npz file at `path`, whose name contains a digest of its content.

    `rest_matrices`, (bones, 3, 4), is the rest pose in the world.
    """
    key = path.name, (rest_matrices[0, :, :3].round(6) + 0).tobytes()
    if key not in _skinned_skeletons:
        with np.load(path) as arrays:
            _skinned_skeletons[key] = attach_skin(skeleton, rest_matrices, _iter_parts(arrays))
        if len(_skinned_skeletons) > MAX_CACHED_SKIN_COUNT:
            del _skinned_skeletons[next(iter(_skinned_skeletons))]
    cached = _skinned_skeletons[key]
    return replace(skeleton, skin=cached.skin, skin_error=cached.skin_error)


def _iter_parts(arrays: Mapping[str, Any]) -> Iterator[MeshPart]:
    inverses = np.linalg.pinv(arrays["rest"].astype(float))
    for index in range(int(arrays["count"])):
        geometry = arrays[f"vertices{index}"], arrays[f"triangles{index}"]
        if f"parent{index}" in arrays:
            bone = int(arrays[f"parent{index}"])
            yield create_rigid_part(*geometry, bone, inverses[bone])
        else:
            influences = arrays[f"bones{index}"], arrays[f"weights{index}"]
            yield MeshPart(*geometry, *influences, np.arange(len(inverses)), inverses)
