"""Groups the nodes of a glTF file into armatures."""

from dataclasses import dataclass

import numpy as np
from pydantic.alias_generators import to_snake

from motion_judge.common.array_types import BoolArray
from motion_judge.common.errors import JudgeError
from motion_judge.formats.gltf.document import GltfFile
from motion_judge.formats.gltf.schema import GltfDocument
from motion_judge.formats.hierarchy import NodeForest
from motion_judge.formats.validation import MAX_BONES
from motion_judge.rig.roles import ROLES


@dataclass(frozen=True)
class GltfArmature:
    name: str
    nodes: tuple[int, ...]  # the bones and all their ancestors, a parent before its children
    bones: tuple[int, ...]  # in the same order


class NodeTree(NodeForest):
    """The node hierarchy of a file, validated to be a forest."""

    def __init__(self, file: GltfFile) -> None:
        nodes = file.document.nodes
        self.names = [node.name or f"node_{index}" for index, node in enumerate(nodes)]
        self.parents = [-1] * len(nodes)
        for parent, node in enumerate(nodes):
            for child in dict.fromkeys(node.children):
                if file.get_item(self.parents, child, "node") >= 0:
                    raise file.create_error(f"node '{self.names[child]}' has two parents, or is its own ancestor.")
                self.parents[child] = parent
        roots = [index for index, parent in enumerate(self.parents) if parent < 0]
        super().__init__(roots, lambda index: list(dict.fromkeys(nodes[index].children)), self.parents.__getitem__)
        if len(self.preorder_indices) < len(nodes):
            unreachable_name = next(name for index, name in enumerate(self.names) if index not in self.preorder_indices)
            raise file.create_error(f"node '{unreachable_name}' is in or below a cycle of parents. Export it again.")


def find_armatures(file: GltfFile, tree: NodeTree, animated_nodes: set[int]) -> list[GltfArmature]:
    """Return one armature per skinned skeleton or VRM humanoid or, if there is neither, per animated node tree."""
    document = file.document
    groups = [set(skin.joints) for skin in document.skins if skin.joints]
    for joints in groups:
        file.get_item(document.nodes, max(joints), "node")
    if humanoid_nodes := get_humanoid_nodes(document):
        groups.append(set(humanoid_nodes.values()))
    armatures = []
    for joints in _merge_joint_groups(groups, tree) or _find_animated_trees(tree, animated_nodes):
        bones = _add_unweighted_bones(joints, tree, animated_nodes, document)
        nodes = tree.include_ancestors(bones)
        if len(nodes) > MAX_BONES:
            raise file.create_error(f"a skeleton has {len(nodes):,} nodes; the limit is {MAX_BONES:,} bones.")
        ordered_bones = tuple(node for node in nodes if node in bones)
        armature_node = tree.parents[ordered_bones[0]]
        skin_names = (skin.name for skin in document.skins if skin.name and bones.issuperset(skin.joints))
        name = (document.nodes[armature_node].name if armature_node >= 0 else None) or next(skin_names, file.path.stem)
        armatures.append(GltfArmature(name, tuple(nodes), ordered_bones))
    return armatures


def _merge_joint_groups(groups: list[set[int]], tree: NodeTree) -> list[set[int]]:
    """Merge the `groups` that share a joint or in which a joint of one is the parent of a joint of the other."""
    merged: list[set[int]] = []
    for joints in groups:
        adjacent_groups = [
            other for other in merged if _is_adjacent(joints, other, tree) or _is_adjacent(other, joints, tree)
        ]
        merged = [other for other in merged if other not in adjacent_groups] + [joints.union(*adjacent_groups)]
    return sorted(merged, key=lambda joints: min(tree.preorder_indices[joint] for joint in joints))


def _is_adjacent(joints: set[int], other: set[int], tree: NodeTree) -> bool:
    return any(joint in other or tree.parents[joint] in other for joint in joints)


def _find_animated_trees(tree: NodeTree, animated_nodes: set[int]) -> list[set[int]]:
    trees: list[set[int]] = []
    for node in tree.preorder_indices:
        if tree.parents[node] < 0:
            trees.append(set())
        trees[-1].add(node)
    return [nodes for nodes in trees if len(nodes) > 1 and nodes & animated_nodes]


def _add_unweighted_bones(
    joints: set[int], tree: NodeTree, animated_nodes: set[int], document: GltfDocument
) -> set[int]:
    """Return `joints` plus the bones that exporters omit from a skin because they have no weights.

    These are nodes between joints, animated descendants without a mesh, and an animated common parent of several roots.
    """
    bones = set(joints)
    root_parents = [tree.parents[joint] for joint in joints if tree.parents[joint] not in joints]
    if len(root_parents) > 1 and len(set(root_parents)) == 1 and root_parents[0] in animated_nodes:
        bones.add(root_parents[0])
    for node in tree.include_ancestors(bones):
        if tree.parents[node] in bones:
            bones.add(node)
    skinned = {joint for skin in document.skins for joint in skin.joints}
    for node in tree.include_ancestors(animated_nodes):
        if (
            tree.parents[node] in bones
            and node in animated_nodes
            and node not in skinned
            and document.nodes[node].mesh is None
        ):
            bones.add(node)
    return bones


def get_humanoid_nodes(document: GltfDocument) -> dict[str, int]:
    """Return the node index of each role in the document's VRM humanoid table, or {} if it has none."""
    extensions = document.extensions
    vrm = extensions and (extensions.vrm_animation or extensions.vrm_1 or extensions.vrm_0)
    if not vrm or not vrm.humanoid:
        return {}
    table = vrm.humanoid.human_bones
    entries = table.items() if isinstance(table, dict) else ((entry.bone, entry) for entry in table)
    nodes = {to_snake(name): entry.node for name, entry in entries if 0 <= entry.node < len(document.nodes)}
    if "upper_chest" in nodes:
        nodes["chest"] = nodes["upper_chest"]
    return {role: nodes[role] for role in ROLES if role in nodes}


def find_deforming_nodes(file: GltfFile, tree: NodeTree) -> BoolArray:
    """Return the (nodes,) mask of nodes with skin weights or a rigid mesh child; all False if weights are invalid."""
    document = file.document
    deform_mask = np.zeros(len(document.nodes), bool)
    try:
        for mesh, skin in {(n.mesh, n.skin) for n in document.nodes if n.mesh is not None and n.skin is not None}:
            joints = np.array(file.get_item(document.skins, skin, "skin").joints, int)
            for primitive in file.get_item(document.meshes, mesh, "mesh").primitives:
                for name, accessor in primitive.attributes.items():
                    if name.startswith("JOINTS_"):
                        weights = file.read_accessor(primitive.attributes[name.replace("JOINTS", "WEIGHTS")], 4)
                        joint_indices = file.read_accessor(accessor, 4)[weights > 0]
                        deform_mask[joints.take(joint_indices)] = True
    except (JudgeError, LookupError):  # the mesh is compressed, missing or invalid; motion needs none
        return np.zeros_like(deform_mask)
    if deform_mask.any():
        rigid_mesh_parents = (
            tree.parents[i] for i, node in enumerate(document.nodes) if node.mesh is not None and node.skin is None
        )
        deform_mask[[parent for parent in rigid_mesh_parents if parent >= 0]] = True
    return deform_mask
