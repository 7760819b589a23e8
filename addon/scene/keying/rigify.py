"""Bindings for the controls of a Rigify rig, derived from Rigify's naming conventions."""

import re
from collections.abc import Iterator

from bpy.types import Object, PoseBone

from .bindings import Binding, Switch

_SIDE_SUFFIX = re.compile(r"([._-][LlRr])?(\.\d+)?$")
_TRACKING_CONSTRAINT_TYPES = {"STRETCH_TO", "DAMPED_TRACK"}
_LIMB_BONE_COUNT = 4  # thigh, shin, foot and toe
_JOINT_TOLERANCE = 1e-3  # fraction of the bone length within which two heads coincide


def is_rigify(armature: Object) -> bool:
    return any(bone.name.startswith("ORG-") for bone in armature.pose.bones) and "root" in armature.pose.bones


def get_base_name(name: str) -> str:
    return name[4:] if name.startswith(("DEF-", "ORG-")) else name


def derive_name(base: str, suffix: str) -> str:
    """Insert `suffix` before the side suffix of `base`: "thigh.L" and "_fk" give "thigh_fk.L"."""
    return _SIDE_SUFFIX.sub(rf"{suffix}\g<0>", base, count=1)


def is_spine(armature: Object, name: str) -> bool:
    """Return whether the bone `name` lies between the hips and the neck."""
    original = armature.pose.bones.get(f"ORG-{get_base_name(name)}")
    return bool(original and original.parent and original.parent.name == f"tweak_{get_base_name(name)}")


def iter_bindings(armature: Object, name: str) -> Iterator[Binding]:
    """Yield the bindings of a limb, neck or head bone, or of a bone that has a control of the same name."""
    bones, base = armature.pose.bones, get_base_name(name)
    original = bones.get(f"ORG-{base}")
    if original is None:
        return
    limb_root = original
    for depth in range(_LIMB_BONE_COUNT):
        if limb_root is None:
            break
        switch_bone = bones.get(derive_name(get_base_name(limb_root.name), "_parent"))
        if switch_bone and "IK_FK" in switch_bone and (depth < 3 or derive_name(base, "_fk") in bones):
            yield from _iter_limb_bindings(armature, name, depth, switch_bone)
            return
        limb_root = limb_root.parent
    for control in ("neck", "head"):
        if control in bones and (
            _copies_transforms(original, control)
            or (_has_same_head(bones[control], original) and _copies_transforms(original, f"tweak_{base}"))
        ):
            yield Binding(control, name, "rotate")
            return
    if base in bones and not any(
        constraint.type in _TRACKING_CONSTRAINT_TYPES for constraint in bones[name].constraints
    ):
        yield Binding(base, name, "rotate")


def list_torso_bindings(
    armature: Object, spine: list[str], torso_reference: str, use_fine_controls: bool
) -> list[Binding]:
    """Return the bindings of `spine`, which is ordered from hips to chest.

    The torso control rotates with `torso_reference`. `use_fine_controls` selects one FK control per bone.
    """
    bones = armature.pose.bones
    bindings = [Binding("torso", torso_reference, "transform", joint_bone=spine[0])]
    if use_fine_controls:
        ends = spine[0], spine[-1]
        bindings += [
            Binding(derive_name(get_base_name(name), "_fk"), name, "rotate" if name in ends else "aim")
            for name in spine
        ]
    else:
        bindings += [Binding("hips", spine[0], "rotate"), Binding("chest", spine[-1], "rotate")]
    return [binding for binding in bindings if binding.control in bones]


def _iter_limb_bindings(armature: Object, name: str, depth: int, switch_bone: PoseBone) -> Iterator[Binding]:
    bones, base = armature.pose.bones, get_base_name(name)
    fk_switch, ik_switch = Switch(switch_bone.name, "IK_FK", 0), Switch(switch_bone.name, "IK_FK", 1)
    bindings = [Binding(derive_name(base, "_fk"), name, "rotate", (fk_switch,))]
    if depth == 0:
        with_pole, without_pole = (Switch(switch_bone.name, "pole_vector", disabled_value) for disabled_value in (0, 1))
        middle, end = (
            next((bone.name for bone in _iter_connected_descendants(bones[f"ORG-{base}"], generations)), "")
            for generations in (1, 2)
        )
        bindings.append(Binding(derive_name(base, "_ik_target"), name, "pole", (ik_switch, with_pole), end, middle))
        bindings.append(Binding(derive_name(base, "_ik"), name, "swivel", (ik_switch, without_pole), end, middle))
    elif depth > 1:
        bindings.append(Binding(derive_name(base, "_ik"), name, "transform" if depth == 2 else "rotate", (ik_switch,)))
    yield from (binding for binding in bindings if binding.control in bones)


def _iter_connected_descendants(bone: PoseBone, generations: int) -> Iterator[PoseBone]:
    for child in bone.children:
        if child.name.startswith("ORG-") and child.bone.use_connect:
            yield from _iter_connected_descendants(child, generations - 1) if generations > 1 else [child]


def _has_same_head(bone: PoseBone, other: PoseBone) -> bool:
    return (bone.bone.head_local - other.bone.head_local).length < _JOINT_TOLERANCE * other.bone.length


def _copies_transforms(bone: PoseBone, control: str) -> bool:
    return any(
        constraint.type == "COPY_TRANSFORMS" and constraint.subtarget == control for constraint in bone.constraints
    )
