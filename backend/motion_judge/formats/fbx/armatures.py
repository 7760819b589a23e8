"""Groups the models of an FBX file into armatures, with the names and bones that Blender's importer gives them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from motion_judge.formats.fbx.document import FbxDocument
from motion_judge.formats.fbx.elements import CorruptFbxError
from motion_judge.formats.hierarchy import NodeForest
from motion_judge.formats.names import deduplicate_names

SCENE_ROOT = -1 << 64  # not the ID of any model
_JOINT_SUBTYPES, _GROUP_SUBTYPES = (b"LimbNode", b"Limb"), (b"Null", b"Root")
_DEFAULT_ARMATURE_NAME = "Armature"


@dataclass(frozen=True)
class FbxArmature:
    name: str
    group: int | None  # the model that stands for the armature itself, if there is one
    bones: tuple[int, ...]  # model IDs, a parent before its children


class ModelTree(NodeForest):
    """The hierarchy of the models, validated to be a forest."""

    def __init__(self, document: FbxDocument) -> None:
        models = document.find_objects(b"Model")
        self.parents = dict.fromkeys(models, SCENE_ROOT)
        links = [
            (child, parent) for parent in models for child, name in document.list_sources(parent, b"Model") if not name
        ]
        self.parents.update(links)
        children = defaultdict(list)
        for child in dict.fromkeys([*(child for child, _ in links), *models]):
            children[self.parents[child]].append(child)
        super().__init__(children[SCENE_ROOT], children.__getitem__, self.parents.__getitem__)
        if unreachable := [model for model in models if model not in self.preorder_indices]:
            raise CorruptFbxError(f"'{document.get_name(unreachable[0])}' is in or below a cycle of parents")


def find_armatures(document: FbxDocument, tree: ModelTree, skinned_models: Iterable[int]) -> list[FbxArmature]:
    """Return an armature for each outermost parent of joints. In a file without joints, `skinned_models` serve as such.

    A model between the armature and a joint is a bone too.
    """
    joints = {model for model in tree.parents if document.get_subtype(model) in _JOINT_SUBTYPES} or set(skinned_models)
    joint_parents = {tree.parents[joint] for joint in joints}
    groups: set[int] = set()
    owners: dict[int, int] = {}  # for each bone, the parent of its armature's root bones
    for model in tree.include_ancestors(joints):
        parent = tree.parents[model]
        if parent in owners or parent in groups or model in joints:
            owners[model] = owners.get(parent, parent)
        elif model in joint_parents and document.get_subtype(model) in _GROUP_SUBTYPES:
            groups.add(model)
    bones_by_owner = defaultdict(list)
    for bone, owner in owners.items():
        bones_by_owner[owner].append(bone)
    names = deduplicate_names(
        [document.get_name(owner) if owner in groups else _DEFAULT_ARMATURE_NAME for owner in bones_by_owner]
    )
    return [
        FbxArmature(name, owner if owner in groups else None, tuple(bones))
        for name, (owner, bones) in zip(names, bones_by_owner.items(), strict=True)
    ]
