"""Reads the pose that a skin is bound in, which need not be the pose of the nodes."""

from collections.abc import Sequence

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.formats.gltf.document import GltfFile
from motion_judge.formats.hierarchy import apply_inherited_deltas
from motion_judge.motion.kinematics import matrices_to_local


def read_bind_pose(
    file: GltfFile, nodes: Sequence[int], parents: Sequence[int], rest_matrices: FloatArray
) -> tuple[FloatArray, FloatArray] | None:
    """Return local rotations and positions of the bones `nodes` from the skin with most of them, or None.

    A bone outside that skin keeps its offset in `rest_matrices`, (bones, 4, 4) in the world. The matrices are mesh
    data, so motion is still read where they are missing or invalid.
    """
    skins = [skin for skin in file.document.skins if skin.inverse_bind_matrices is not None]
    skin = max(skins, key=lambda skin: len(set(skin.joints) & set(nodes)), default=None)
    if skin is None or skin.inverse_bind_matrices is None:
        return None
    try:
        inverses = file.read_matrices(skin.inverse_bind_matrices)
        matrices_by_node = dict(zip(skin.joints, np.linalg.inv(inverses.astype(float)), strict=False))
        rest_inverses = np.linalg.inv(rest_matrices)
    except (JudgeError, np.linalg.LinAlgError):
        return None
    deltas = {
        bone: matrices_by_node[node] @ rest_inverses[bone]
        for bone, node in enumerate(nodes)
        if node in matrices_by_node
    }
    if not deltas or not np.isfinite(list(deltas.values())).all():
        return None
    return matrices_to_local(parents, apply_inherited_deltas(deltas, parents, rest_matrices))
