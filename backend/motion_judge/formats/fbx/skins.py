"""Reads which models deform a mesh, and the pose that they are bound in."""

from collections.abc import Sequence

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.fbx.armatures import ModelTree
from motion_judge.formats.fbx.document import FbxDocument
from motion_judge.formats.fbx.elements import FbxElement
from motion_judge.formats.hierarchy import apply_inherited_deltas
from motion_judge.formats.validation import find_invalid_index


class Skins:
    def __init__(self, document: FbxDocument, tree: ModelTree) -> None:
        self.weighted_models: set[int] = set()
        self._matrix_elements: dict[int, tuple[FbxElement, bytes]] = {}  # an element, and the name of its array
        for pose in document.find_objects(b"Pose"):
            if document.get_subtype(pose) == b"BindPose":
                for element in document.objects[pose].iter_children(b"PoseNode"):
                    self._matrix_elements[element.read_value(b"Node")] = element, b"Matrix"
        skinned_meshes: set[int] = set()
        for deformer in document.find_objects(b"Deformer"):
            element = document.objects[deformer]
            for model, _ in document.list_sources(deformer, b"Model"):  # only a cluster has one
                self._matrix_elements[model] = element, b"TransformLink"
                if element.read_array_length(b"Weights"):
                    self.weighted_models.add(model)
            for geometry, _ in document.list_targets(deformer, b"Geometry"):
                skinned_meshes.update(model for model, _ in document.list_targets(geometry, b"Model"))
        self.rigid_mesh_parents = {
            parent
            for model, parent in tree.parents.items()
            if document.get_subtype(model) == b"Mesh" and model not in skinned_meshes
        }

    def read_bind_matrices(
        self, bones: Sequence[int], parents: Sequence[int], node_matrices: FloatArray, scene_matrix: FloatArray
    ) -> FloatArray | None:
        """Return the (bones, 3, 4) world matrices in which the models `bones` are bound, or None.

        A bone without a bind matrix keeps its offset in `node_matrices`, which has the shape of the result.
        """
        matrices: FloatArray = np.tile(np.eye(4), (len(bones), 1, 1))
        matrices[:, :3] = node_matrices
        deltas: dict[int, FloatArray] = {}
        for bone, model in enumerate(bones):
            if (bind_matrix := self._read_matrix(model)) is not None and np.linalg.det(matrices[bone]):
                bind_matrix[:3] = scene_matrix @ bind_matrix[:3]
                deltas[bone] = bind_matrix @ np.linalg.inv(matrices[bone])
        if not deltas:
            return None
        bind_matrices = apply_inherited_deltas(deltas, parents, matrices)
        return None if find_invalid_index(bind_matrices) else bind_matrices[:, :3]

    def _read_matrix(self, model: int) -> FloatArray | None:
        if model not in self._matrix_elements:
            return None
        element, name = self._matrix_elements[model]
        return element.read_array(name).reshape(4, 4).T.astype(float) if element.read_array_length(name) == 16 else None
