"""Selects the hand, foot and toe bones at the end of a limb."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from motion_judge.motion import rotations as rot
from motion_judge.rig.mapping.limb_candidates import LimbCandidate, LimbParts
from motion_judge.rig.mapping.name_parser import BoneLabel
from motion_judge.rig.mapping.skeleton_graph import SkeletonGraph

SAME_JOINT_TOLERANCE = 0.01  # limb lengths; closer joints are coincident
MAX_BALL_DISTANCE = 0.21  # limb lengths; a leaf joint beyond this marks the tip of the toes
MAX_PALM_LENGTH = 0.2  # limb lengths from the wrist to the knuckles
_MIN_TOE_DISTANCE = 0.04  # limb lengths from the ankle; closer bones are part of the ankle
_MAX_TOE_DISTANCE = 0.7  # limb lengths from the ankle; allows for oversized cartoon feet
_DETACHED_TOE_PENALTY = 0.6  # score; prefers descendants of the foot
_DEPTH_PENALTY = 0.01  # score per hierarchy level; breaks ties in favour of the proximal bone
_MIN_TOE_NAME_SCORE = 1.2  # with only weaker names, the toe is selected by geometry
_MIN_UNNAMED_TOE_SCORE = -1  # excludes helpers and bones named as another part
_MIN_BALL_FRACTION = 0.5  # of the distance to the farthest toe joint; the ball is in the front half
_MAX_DETACHED_END_DISTANCE = 0.45  # upper segment lengths from the extrapolated end of the limb


def find_end_effectors(graph: SkeletonGraph, limbs: Sequence[LimbCandidate], parts: LimbParts) -> list[int | None]:
    """Return the hand or foot of each of `limbs`. An unnamed end bone on only one limb is a prop and gives None."""
    part = parts[2]
    ends = [
        _find_detached_end_effector(graph, limb, part)
        if limb.end is None
        else _refine_end_effector(graph, limb, limb.end, part)
        for limb in limbs
    ]
    return [end if end is None or None not in ends or graph.score_name(end, part) > 0 else None for end in ends]


def find_toe_bone(graph: SkeletonGraph, leg: LimbCandidate, foot: int, side: str) -> int | None:
    """Return the bone at the ball of `foot`, or None."""
    min_distance, max_distance = _MIN_TOE_DISTANCE * leg.length, _MAX_TOE_DISTANCE * leg.length
    name_scores = {
        bone: graph.score_name(bone, "toes")
        - _DETACHED_TOE_PENALTY * (not graph.is_ancestor(foot, bone))
        - _DEPTH_PENALTY * graph.depths[bone]
        for bone in graph.find_named_bones("toes", side)
        if min_distance < graph.get_distance(foot, bone) < max_distance and bone not in leg.joints
    }
    if name_scores and max(name_scores.values()) > _MIN_TOE_NAME_SCORE:
        toes = max(name_scores, key=name_scores.__getitem__)
        ball = graph.parents[toes]
        is_short = max(graph.subtree_lengths[toes], graph.tip_lengths[toes]) < min_distance
        is_tip = is_short and graph.get_distance(foot, toes) > MAX_BALL_DISTANCE * leg.length
        is_ball = ball in name_scores and not graph.labels[ball].penalty
        return (
            ball if is_tip and is_ball and 2 * graph.get_distance(foot, ball) > graph.get_distance(foot, toes) else toes
        )
    distances = {
        bone: graph.get_distance(foot, bone)
        for bone in range(foot + 1, len(graph.bones))
        if graph.is_ancestor(foot, bone)
        and graph.score_name(bone, "toes") > _MIN_UNNAMED_TOE_SCORE
        and graph.get_distance(foot, bone) > min_distance
    }
    if not distances:
        return None
    farthest = max(distances, key=lambda bone: distances[bone] + graph.tip_lengths[bone])
    return min(
        bone
        for bone in distances
        if graph.is_ancestor(bone, farthest) and distances[bone] > _MIN_BALL_FRACTION * distances[farthest]
    )


def _refine_end_effector(graph: SkeletonGraph, limb: LimbCandidate, end: int, part: str) -> int | None:
    """Return the deepest bone at the end joint that is an ancestor of the entire hand or foot, or None."""
    end = _find_end_effector_root(graph, limb, end, part)
    if graph.score_name(end, part) <= 0 and _is_one_of_many_digits(graph, limb, end):
        return None
    while (children := graph.children[end]) and all(
        graph.get_distance(end, other) < SAME_JOINT_TOLERANCE * limb.length for other in children
    ):
        longest_child = max(children, key=lambda bone: graph.subtree_lengths[bone])
        if _is_finger(graph, end, longest_child) or graph.score_name(longest_child, part) < graph.score_name(end, part):
            break
        end = longest_child
    return children[0] if len(children) == 1 and _is_rigid_wrist(graph, limb, end, children[0]) else end


def _is_finger(graph: SkeletonGraph, hand: int, bone: int) -> bool:
    """Return whether `bone`, one of the children at the wrist, is a finger rather than the animated hand."""
    children = graph.children[hand]
    if len(children) == 1 or len(graph.children[bone]) > 2:
        return False
    return len(children) > 2 or graph.is_animated(hand) or not graph.is_animated(bone)


def _is_one_of_many_digits(graph: SkeletonGraph, limb: LimbCandidate, end: int) -> bool:
    """Return whether `end` is one of several fingers parented directly to the forearm."""
    digits = [
        bone
        for bone in graph.children[limb.lower]
        if len(graph.children[bone]) == 1
        and graph.get_distance(bone, end) < MAX_PALM_LENGTH * limb.length
        and graph.subtree_lengths[bone] > graph.subtree_lengths[end] / 3
    ]
    return end in digits and len(digits) > 2


def _find_end_effector_root(graph: SkeletonGraph, limb: LimbCandidate, end: int, part: str) -> int:
    """Return the hand or foot bone for an unnamed `end` that may be a finger or a heel."""
    if graph.score_name(end, part) > 0 or len(graph.children[end]) > 1 or not graph.is_ancestor(limb.lower, end):
        return end
    ancestors = takewhile(
        lambda other: other != limb.lower and graph.get_distance(other, end) < MAX_PALM_LENGTH * limb.length,
        graph.iterate_ancestors(end),
    )
    if branch_bones := [bone for bone in ancestors if len(graph.children[bone]) > 1]:
        return branch_bones[0]
    coincident_bones = [
        bone
        for bone in graph.children[graph.parents[end]]
        if graph.get_distance(bone, end) < SAME_JOINT_TOLERANCE * limb.length
        and graph.score_name(bone, part) >= graph.score_name(end, part)
    ]
    return max([end, *coincident_bones], key=graph.subtree_lengths.__getitem__)


def _is_rigid_wrist(graph: SkeletonGraph, limb: LimbCandidate, wrist: int, hand: int) -> bool:
    """Return whether `wrist` is a static extension of the forearm, with `hand` as the animated joint."""
    if (
        graph.get_distance(wrist, hand) > MAX_PALM_LENGTH * limb.length
        or not graph.children[hand]
        or graph.is_animated(wrist)
    ):
        return False
    return "hand" in graph.labels[hand].part_scores or (graph.labels[hand] == BoneLabel() and graph.is_animated(hand))


def _find_detached_end_effector(graph: SkeletonGraph, limb: LimbCandidate, part: str) -> int | None:
    """Return the bone closest to the extrapolated end of the lower segment, regardless of hierarchy, or None."""
    distances = rot.compute_norm(graph.world_positions[0] - limb.get_joint_positions(graph)[0, 2]) / limb.upper_length
    nearby_bones = [
        bone
        for bone in np.flatnonzero(distances < _MAX_DETACHED_END_DISTANCE).tolist()
        if graph.score_name(bone, part) >= 0
    ]
    return min(nearby_bones, key=lambda bone: round(float(distances[bone]), 2), default=None)
