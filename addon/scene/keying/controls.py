"""Maps the measured bones to the controls that an animator would key."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import bpy
from bpy.types import ID, Action, Constraint, Object, PoseBone

from .. import actions
from . import rigify
from .bindings import Binding, Switch
from .working_copy import scene_to_action_frame

_COPY_CONSTRAINT_TYPES = {"COPY_TRANSFORMS", "COPY_ROTATION"}
_MAX_COPY_CHAIN_LENGTH = 8  # bones that copy one another
_MIN_INFLUENCE = 0.5  # a constraint or switch with more influence dominates the pose
_MAX_IK_DEPTH = 2  # generations of descendants that are searched for an IK constraint


def find_active_controls(armature: Object, bones: Iterable[str], frame: float) -> list[str]:
    """Return the active controls of `bones` at the scene frame `frame`.

    A bone without controls uses those of its nearest ancestor that has some.
    """
    pose, action = armature.pose.bones, actions.get_active_action(armature)
    control_names: list[str] = []
    for name in (name for name in bones if name in pose):
        if rigify.is_rigify(armature) and rigify.is_spine(armature, name):
            spine = [bone.name for bone in pose if bone.name[:4] == name[:4] and rigify.is_spine(armature, bone.name)]
            spine.sort()
            coarse_control = "torso" if name == spine[0] else "hips" if spine.index(name) < len(spine) / 2 else "chest"
            fine_control = rigify.derive_name(rigify.get_base_name(name), "_fk")
            control_names.append(
                fine_control
                if coarse_control != "torso" and fine_control in _get_keyed_bones(armature, action)
                else coarse_control
            )
            continue
        for bone in (pose[name], *pose[name].parent_recursive):
            bindings = list(_iter_bindings(armature, bone.name, ()))
            if active_bindings := [
                binding
                for binding in bindings
                if all(_is_switch_enabled(armature, switch, frame) for switch in binding.switches)
            ]:
                control_names += [binding.control for binding in active_bindings]
                break
        else:
            control_names.append(name)
    return [name for name in dict.fromkeys(control_names) if name in pose]


def list_binding_candidates(
    armature: Object, action: Action, names: Sequence[str], torso_reference: str, disabled_targets: Collection[ID]
) -> list[list[Binding]]:
    """Return alternative binding lists for the bones `names`, with the best match for `action` first.

    The torso control rotates with the bone `torso_reference`. Constraints that target `disabled_targets` are ignored.
    """
    shared_bindings = [binding for name in names for binding in _iter_bindings(armature, name, disabled_targets)]
    if not rigify.is_rigify(armature):
        root = armature.pose.bones[names[0]]
        movable_bone = next((bone for bone in (root, *root.parent_recursive) if not bone.bone.use_connect), root)
        return [shared_bindings + [Binding(movable_bone.name, root.name, "translate")] * (movable_bone != root)]
    spine = [name for name in names if rigify.is_spine(armature, name)]
    if not spine:
        return [shared_bindings]
    coarse, fine = (rigify.list_torso_bindings(armature, spine, torso_reference, is_fine) for is_fine in (False, True))
    uses_fine = _get_keyed_bones(armature, action) & {binding.control for binding in fine[1:]}
    return [torso_bindings + shared_bindings for torso_bindings in ([fine] if uses_fine else [coarse, fine])]


def map_equivalent_bones(armature: Object, names: Sequence[str]) -> dict[str, str]:
    """Map each bone that moves rigidly with one of the measured bones `names` to that measured bone."""
    equivalents = {name: name for name in names}
    if rigify.is_rigify(armature):
        for name in names:
            base = rigify.get_base_name(name)
            equivalents |= {f"ORG-{base}": name, rigify.derive_name(base, "_fk"): name}
    return equivalents


def _iter_bindings(armature: Object, name: str, disabled_targets: Collection[ID]) -> Iterator[Binding]:
    if rigify.is_rigify(armature):
        yield from rigify.iter_bindings(armature, name)
        return
    pose = armature.pose.bones
    bone = pose[name]
    for _ in range(_MAX_COPY_CHAIN_LENGTH):
        copy_constraints = [
            constraint
            for constraint in _list_active_constraints(bone, disabled_targets)
            if constraint.type in _COPY_CONSTRAINT_TYPES
        ]
        if not copy_constraints:
            break
        if copy_constraints[-1].target != armature or copy_constraints[-1].subtarget not in pose:
            return
        bone = pose[copy_constraints[-1].subtarget]
    for depth, solver in _iter_ik_constraints(bone, disabled_targets):
        if depth == 0 and solver.target == armature and solver.subtarget in pose:
            yield Binding(solver.subtarget, name, "translate")
        if depth == 1 and solver.pole_target == armature and solver.pole_subtarget in pose:
            yield Binding(solver.pole_subtarget, name, "translate")
        return
    is_rotation_only = bone.bone.use_connect or (
        bone.name != name and not _copies_location(pose[name], disabled_targets)
    )
    yield Binding(bone.name, name, "rotate" if is_rotation_only else "transform")


def _list_active_constraints(bone: PoseBone, disabled_targets: Collection[ID]) -> list[Constraint]:
    return [
        constraint
        for constraint in bone.constraints
        if constraint.enabled
        and constraint.influence > _MIN_INFLUENCE
        and getattr(constraint, "target", None) not in disabled_targets
    ]


def _copies_location(bone: PoseBone, disabled_targets: Collection[ID]) -> bool:
    return any(
        constraint.type in ("COPY_TRANSFORMS", "COPY_LOCATION")
        for constraint in _list_active_constraints(bone, disabled_targets)
    )


def _iter_ik_constraints(
    bone: PoseBone, disabled_targets: Collection[ID], depth: int = 0
) -> Iterator[tuple[int, Constraint]]:
    """Yield (depth, constraint) for each IK chain that contains `bone` and ends `depth` generations below it."""
    for constraint in _list_active_constraints(bone, disabled_targets):
        if (
            constraint.type == "IK"
            and constraint.target
            and (constraint.chain_count == 0 or depth < constraint.chain_count)
        ):
            yield depth, constraint
    if depth < _MAX_IK_DEPTH:
        for child in bone.children:
            yield from _iter_ik_constraints(child, disabled_targets, depth + 1)


def _get_keyed_bones(armature: Object, action: Action | None) -> set[str]:
    paths = {curve.data_path.rpartition(".")[0] for curve in actions.list_fcurves(action, armature)} if action else ()
    return {bone.name for bone in armature.pose.bones if bone.path_from_id() in paths}


def _is_switch_enabled(armature: Object, switch: Switch, frame: float) -> bool:
    """Evaluate `switch` at `frame` from the active action, or use its current value if it is not keyed."""
    bone, action = armature.pose.bones[switch.bone], actions.get_active_action(armature)
    path, value = f'{bone.path_from_id()}["{switch.name}"]', bone.get(switch.name, 0)
    for curve in actions.list_fcurves(action, armature) if action else ():
        if curve.data_path == path and not curve.mute:
            value = curve.evaluate(scene_to_action_frame(bpy.context.scene, armature, frame))
    return abs(value - switch.disabled_value) >= _MIN_INFLUENCE
