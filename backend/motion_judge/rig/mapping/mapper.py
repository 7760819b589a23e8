"""Maps humanoid roles to bones using names, hierarchy and proportions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from motion_judge.common.errors import JudgeError
from motion_judge.motion.clip import Clip
from motion_judge.rig.mapping.end_effectors import find_end_effectors, find_toe_bone
from motion_judge.rig.mapping.humanoid_classifier import is_animal
from motion_judge.rig.mapping.limb_candidates import ARM_CHAIN, LEG_CHAIN
from motion_judge.rig.mapping.limb_pairs import assign_limbs, assign_sides
from motion_judge.rig.mapping.name_parser import EXACT_MATCH_SCORE, BoneLabel, parse_bone_names
from motion_judge.rig.mapping.skeleton_graph import SkeletonGraph
from motion_judge.rig.mapping.torso import TorsoMapper
from motion_judge.rig.roles import ROLES, SIDES

__all__ = ["RigMap", "map_rig"]

# A rig is accepted as humanoid without classification if all of these roles are mapped explicitly.
_HUMANOID_OVERRIDE_ROLES = frozenset(["hips", *(f"{side}_{part}" for side in SIDES for part in ARM_CHAIN[:2])])


@dataclass(frozen=True)
class RigMap:
    """The assignment of one skeleton's bones to humanoid roles."""

    bones: dict[str, int]  # role -> bone index; unmapped roles are omitted
    non_humanoid_reason: str | None = None  # set if `bones` is empty


def map_rig(clip: Clip, overrides: Mapping[str, str] = {}) -> RigMap:
    """Map the skeleton of `clip`. `overrides` maps a role to a bone name, or to "" to leave it unmapped.

    `overrides` take precedence over roles declared in the file (as in VRM), which take precedence over detection. Both
    also guide the detection of the remaining roles.
    """
    user_bones = _resolve_overrides(clip.skeleton.names, overrides)
    declared_bones = {role: bone for role, bone in clip.skeleton.declared_roles if bone not in user_bones.values()}
    explicit_bones = declared_bones | user_bones
    if explicit_bones.keys() >= set(ROLES) and all(overrides.values()):  # nothing is left to detect
        return RigMap({role: explicit_bones[role] for role in ROLES})
    labels = list(parse_bone_names(clip.skeleton.names))
    for role, bone in explicit_bones.items():
        side, _, part = role.partition("_") if role.startswith(SIDES) else ("", "", role)
        labels[bone] = BoneLabel(
            side, {"spine" if part == "chest" else part: 3 * EXACT_MATCH_SCORE}, is_deform=labels[bone].is_deform
        )
    graph = SkeletonGraph(clip, labels)
    assignment = assign_limbs(graph)
    torso_mapper = TorsoMapper(graph, assign_sides(graph, assignment)) if assignment else None
    detected_bones = _detect_roles(torso_mapper) if torso_mapper else {}
    if not explicit_bones.keys() >= _HUMANOID_OVERRIDE_ROLES and (
        reason := _get_non_humanoid_reason(torso_mapper, detected_bones)
    ):
        return RigMap({}, reason)
    bones = {role: bone for role, bone in explicit_bones.items() if overrides.get(role) != ""}
    for role, bone in detected_bones.items():
        if role not in explicit_bones and role not in overrides and bone not in bones.values():
            bones[role] = bone
    if "hips" not in bones:
        return RigMap({}, "the rig mapping leaves no bone for hips")
    return RigMap({role: bones[role] for role in ROLES if role in bones})


def _detect_roles(torso_mapper: TorsoMapper) -> dict[str, int]:
    graph, roles = torso_mapper.graph, torso_mapper.assign_roles()
    detected_bones: dict[str, int | None] = {}
    for pair, parts in zip(torso_mapper.assignment, (ARM_CHAIN, LEG_CHAIN), strict=True):
        if pair is None:
            continue
        for side, limb, end in zip(pair.sides, pair.limbs, find_end_effectors(graph, pair.limbs, parts), strict=False):
            detected_bones |= {
                f"{side}_{part}": bone for part, bone in zip(parts, (limb.upper, limb.lower, end), strict=True)
            }
            if parts == ARM_CHAIN:
                detected_bones[f"{side}_shoulder"] = torso_mapper.find_clavicle(limb, roles.get("head"), side)
            elif end is not None:
                detected_bones[f"{side}_toes"] = find_toe_bone(graph, limb, end, side)
    return roles | {role: bone for role, bone in detected_bones.items() if bone is not None}


def _get_non_humanoid_reason(torso_mapper: TorsoMapper | None, detected_bones: dict[str, int]) -> str | None:
    if torso_mapper is None:
        return "the rig has no pair of arms with elbows"
    assignment = torso_mapper.assignment
    if "hips" not in detected_bones or not ("chest" in detected_bones or assignment.has_named_arms(torso_mapper.graph)):
        return "the rig has no trunk"
    if "head" not in detected_bones and (assignment.legs is None or len(assignment.arms.limbs) == 1):
        return "the rig has no head, and fewer than four limbs"
    return (
        "the rig is not built like a person who stands upright"
        if is_animal(torso_mapper, detected_bones.get("head"))
        else None
    )


def _resolve_overrides(names: Sequence[str], overrides: Mapping[str, str]) -> dict[str, int]:
    for role, name in overrides.items():
        if role not in ROLES:
            raise JudgeError(
                f'The rig mapping has no role "{role}". {_format_suggestion(role, ROLES, "The roles are")}'
            )
        if name and name not in names:
            hint = _format_suggestion(name, names, "Its bones include")
            raise JudgeError(f'The rig mapping gives {role} the bone "{name}", which this rig lacks. {hint}')
    return {role: names.index(name) for role, name in overrides.items() if name}


def _format_suggestion(invalid_name: str, valid_names: Iterable[str], list_prefix: str) -> str:
    spellings = {name.lower(): name for name in valid_names}
    if close_matches := get_close_matches(invalid_name.lower(), spellings):
        return "Did you mean " + " or ".join(f'"{spellings[name]}"' for name in close_matches) + "?"
    return f"{list_prefix} {', '.join(list(spellings.values())[: len(ROLES)])}."
