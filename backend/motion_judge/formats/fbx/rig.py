"""Builds the skeleton of an FBX armature."""

from functools import cached_property

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.fbx.armatures import FbxArmature, ModelTree
from motion_judge.formats.fbx.document import FbxDocument
from motion_judge.formats.fbx.elements import check_limit
from motion_judge.formats.fbx.meshes import attach_meshes
from motion_judge.formats.fbx.skins import Skins
from motion_judge.formats.fbx.transforms import NodeHierarchy
from motion_judge.formats.names import deduplicate_names
from motion_judge.formats.validation import MAX_BONES
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Skeleton
from motion_judge.motion.kinematics import matrices_to_local

_MAX_BIND_SIZE_ERROR = 0.1  # a bind pose whose size differs by a larger fraction is in the space of its mesh


class FbxRig:
    """An armature and its nodes, which are its bones and all their ancestors."""

    def __init__(self, document: FbxDocument, tree: ModelTree, skins: Skins, armature: FbxArmature) -> None:
        self._document, self._tree, self._skins, self.armature = document, tree, skins, armature
        self.models = tree.include_ancestors(armature.bones)
        check_limit(len(self.models), MAX_BONES, "bones")
        self.node_by_model = {model: node for node, model in enumerate(self.models)}
        self.bone_nodes = [self.node_by_model[model] for model in armature.bones]

    @cached_property
    def hierarchy(self) -> NodeHierarchy:
        parents = [self.node_by_model.get(self._tree.parents[model], -1) for model in self.models]
        return NodeHierarchy(self._document, self.models, parents)

    @cached_property
    def default_matrices(self) -> FloatArray:
        """The (bones, 3, 4) world matrices without animation."""
        return self.hierarchy.default_poses.matrices[self.bone_nodes, 0]

    @cached_property
    def skeleton(self) -> Skeleton:
        """The skeleton, whose rest pose is the bind pose if possible: exporters store any frame in the models."""
        bones, skins = self.armature.bones, self._skins
        bone_by_model = {model: bone for bone, model in enumerate(bones)}
        parents = tuple(bone_by_model.get(self._tree.parents[model], -1) for model in bones)
        rest_pose = matrices_to_local(parents, self.default_matrices)
        bind_matrices = skins.read_bind_matrices(bones, parents, self.default_matrices, self.hierarchy.scene_matrix)
        bind_pose = None if bind_matrices is None else matrices_to_local(parents, bind_matrices)
        if bind_pose:
            has_parent = np.array(parents) >= 0
            size, bind_size = (rot.compute_norm(pose[1][has_parent]).sum() for pose in (rest_pose, bind_pose))
            rest_pose = bind_pose if abs(bind_size - size) <= _MAX_BIND_SIZE_ERROR * size else rest_pose
        is_weighted = np.array([model in skins.weighted_models for model in bones])
        has_rigid_mesh = np.array([model in skins.rigid_mesh_parents for model in bones])
        skeleton = Skeleton(
            deduplicate_names([self._document.get_name(model) for model in bones]),
            parents,
            *rest_pose,
            tip_offsets=np.zeros((len(bones), 3), np.float32),
            deform_mask=is_weighted | has_rigid_mesh if is_weighted.any() else None,
            bind_pose=bind_pose,
        )
        return attach_meshes(self._document, self._tree, bones, skeleton, self.default_matrices)
