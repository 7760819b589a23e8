"""Keeps the local transforms of the latest samples, so that only the samples that an edit changes are converted."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from motion_judge.common.array_types import FloatArray
from motion_judge.motion.kinematics import matrices_to_local

MAX_CHUNK_COUNT = 8  # of `POSES_PER_CHUNK` poses; 30 MB, or 3 minutes of 65 bones at 30 fps


class _Chunk(NamedTuple):
    parents: tuple[int, ...]
    matrices: FloatArray
    rotations: FloatArray
    positions: FloatArray


class PoseCache:
    def __init__(self) -> None:
        self._chunks: deque[_Chunk] = deque(maxlen=MAX_CHUNK_COUNT)

    def convert_matrices(self, parents: Sequence[int], matrices: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return `matrices_to_local` of (samples, bones, 3, 4) `matrices`. The cache keeps all three arrays."""
        for index, chunk in enumerate(self._chunks):
            if chunk.parents != tuple(parents) or chunk.matrices.shape != matrices.shape:
                continue
            is_changed = (chunk.matrices != matrices).reshape(len(matrices), -1).any(axis=1)
            if not is_changed.all():
                rotations, positions = chunk.rotations.copy(), chunk.positions.copy()
                if is_changed.any():
                    rotations[is_changed], positions[is_changed] = matrices_to_local(parents, matrices[is_changed])
                del self._chunks[index]
                break
        else:
            rotations, positions = matrices_to_local(parents, matrices)
        self._chunks.appendleft(_Chunk(tuple(parents), matrices, rotations, positions))
        return rotations, positions
