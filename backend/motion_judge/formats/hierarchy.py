"""Operations on the node hierarchies of glTF and FBX files."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from motion_judge.common.array_types import FloatArray


class NodeForest:
    """Trees of nodes. A node in or below a cycle of parents is missing from `preorder_indices`."""

    def __init__(
        self, roots: Sequence[int], get_children: Callable[[int], Sequence[int]], get_parent: Callable[[int], int]
    ) -> None:
        self._get_parent = get_parent
        self.preorder_indices: dict[int, int] = {}  # depth first
        stack = list(reversed(roots))
        while stack:
            self.preorder_indices[node := stack.pop()] = len(self.preorder_indices)
            stack += reversed(get_children(node))

    def include_ancestors(self, nodes: Iterable[int]) -> list[int]:
        """Return `nodes` and all their ancestors in depth-first preorder."""
        included: set[int] = set()
        for node in nodes:
            while node in self.preorder_indices and node not in included:
                included.add(node)
                node = self._get_parent(node)
        return sorted(included, key=self.preorder_indices.__getitem__)


def apply_inherited_deltas(
    deltas: Mapping[int, FloatArray], parents: Sequence[int], matrices: FloatArray
) -> FloatArray:
    """Return the (bones, 4, 4) world `matrices` multiplied by the (4, 4) `deltas`, which are keyed by bone index.

    A bone without a delta takes that of its parent, and a root takes the first one. `deltas` must not be empty.
    """
    all_deltas = {-1: deltas[min(deltas)], **deltas}
    return np.stack([all_deltas.setdefault(bone, all_deltas[parent]) for bone, parent in enumerate(parents)]) @ matrices
