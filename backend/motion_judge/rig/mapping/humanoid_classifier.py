"""Distinguishes humanoids from animals by proportions and rest pose, since an action's posture can mislead."""

import numpy as np

from motion_judge.motion import rotations as rot
from motion_judge.rig.mapping.limb_pairs import LimbPair, compute_torso_length, has_standing_rest_pose
from motion_judge.rig.mapping.skeleton_graph import SkeletonGraph
from motion_judge.rig.mapping.torso import TorsoMapper

MAX_ARM_TO_LEG_RATIO = 2.0  # about 1.5 in a gibbon; longer limbs are wings
MAX_HEAD_FORWARD_OFFSET = 0.8  # torso lengths from the torso axis; a bird's head is further forward
_WIDTH_RANGE = 0.45, 1.4  # shoulder width in torso lengths; quadrupeds are narrower
_LEG_LENGTH_RANGE = 1.3, 2.6  # torso lengths; the legs of a quadruped are shorter
_ARM_LENGTH_RANGE = 0.75, 1.7  # torso lengths; excludes short forelimbs and wings
_MAX_ARM_TO_TORSO_RATIO = 2.5  # longer limbs are wings
_MAX_STANCE_ASYMMETRY = 0.1  # difference between the legs' direction cosines; a stance is symmetric
_MAX_LEG_UP_COSINE = 0.9  # to the torso axis; above this the legs are folded along the torso
_MAX_LEG_SPLAY_COSINE = 0.4  # to the lateral axis; separates upright from sprawling legs
_MIN_ARTHROPOD_LIMB_COUNT = 6  # similar limbs, as on an insect or spider
_MIN_SPRAWL_COSINE = 0.3  # between a limb and the lateral axis; a person's legs are within about 15 degrees of vertical
_MIN_TIP_SEPARATION = 0.1  # leg lengths; limbs that end closer together are copies of one limb


def is_animal(torso_mapper: TorsoMapper, head: int | None) -> bool:
    """Return whether the rig is an animal. Stricter tests apply if the arms are not named as arms."""
    graph, (arms, legs) = torso_mapper.graph, torso_mapper.assignment
    has_unnamed_arms = not torso_mapper.assignment.has_named_arms(graph)
    if legs is None:  # fins and fingers are also paired, but are not attached to a spine
        chest = graph.find_lowest_common_ancestor(arms.first.upper, arms.last.upper)
        return has_unnamed_arms and (chest is None or graph.parents[chest] < 0)
    # The largest over the poses, since a bent spine shortens the torso and must not make a person an animal.
    torso_length = max(float(rot.compute_norm(arms.midpoint - legs.midpoint).max()), compute_torso_length(arms, legs))
    has_long_arms = arms.length > min(_MAX_ARM_TO_TORSO_RATIO * torso_length, MAX_ARM_TO_LEG_RATIO * legs.length)
    if (has_unnamed_arms and has_long_arms) or _is_many_legged(graph, arms, legs, has_unnamed_arms):
        return True
    if has_standing_rest_pose(graph, torso_mapper.assignment):
        return has_unnamed_arms and head is not None and torso_mapper.forward_offsets[head] > MAX_HEAD_FORWARD_OFFSET
    if has_unnamed_arms and len(arms.limbs) == 1:  # three limbs of a quadruped would also match
        return True
    up = rot.normalize_vectors(arms.midpoint - legs.midpoint)[0]
    rest_directions = legs.compute_directions(graph)[0]
    outward, upward = (
        rest_directions @ legs.lateral_axis[0] * (1 if legs.sides[0] == "left" else -1) * (1, -1),
        rest_directions @ up,
    )
    # Asymmetric legs, or legs folded along the torso, are not a stance and give no evidence.
    is_stance = bool(
        np.ptp(outward) < _MAX_STANCE_ASYMMETRY
        and np.ptp(upward) < _MAX_STANCE_ASYMMETRY
        and upward[0] < _MAX_LEG_UP_COSINE
    )
    has_human_width = _WIDTH_RANGE[0] < arms.width / torso_length < _WIDTH_RANGE[1]
    has_human_limb_lengths = (
        _LEG_LENGTH_RANGE[0] < legs.length / torso_length < _LEG_LENGTH_RANGE[1]
        and _ARM_LENGTH_RANGE[0] < arms.length / torso_length < _ARM_LENGTH_RANGE[1]
    )
    return (
        not (has_human_width and has_human_limb_lengths and outward[0] < _MAX_LEG_SPLAY_COSINE)
        if is_stance
        else not (has_human_width or has_human_limb_lengths)
    )


def _is_many_legged(graph: SkeletonGraph, arms: LimbPair, legs: LimbPair, has_unnamed_arms: bool) -> bool:
    """Return whether at least `_MIN_ARTHROPOD_LIMB_COUNT` limbs are similar to `legs`, and are not a skirt.

    They are legs if unnamed `arms` are among them, or if they all sprawl sideways, as a crab's do. A skirt hangs
    beside straight legs, and the copies of a leg in a control rig end at the same point.
    """
    leg, positions = legs.first.upper, graph.world_positions[0]
    similar_limbs = [
        bone
        for bone in graph.bones
        if graph.subtree_sizes[bone] == graph.subtree_sizes[leg]
        and abs(graph.subtree_lengths[bone] - graph.subtree_lengths[leg]) < graph.subtree_lengths[leg] / 4
    ]
    if len(similar_limbs) < _MIN_ARTHROPOD_LIMB_COUNT:
        return False
    if has_unnamed_arms and any(graph.is_ancestor(bone, arms.first.lower) for bone in similar_limbs):
        return True
    tips = positions[[graph.find_farthest_descendant(bone) for bone in similar_limbs]]
    directions = rot.normalize_vectors(tips - positions[similar_limbs])
    sprawling_tips = tips[np.abs(directions @ legs.lateral_axis[0]) > _MIN_SPRAWL_COSINE]
    distances = rot.compute_norm(sprawling_tips[:, None] - sprawling_tips)
    distinct_count = (~np.tril(distances < _MIN_TIP_SEPARATION * legs.length, -1).any(axis=1)).sum()
    is_sprawling = np.abs(legs.compute_directions(graph)[0] @ legs.lateral_axis[0]) > _MIN_SPRAWL_COSINE
    return bool(is_sprawling.all() and distinct_count >= _MIN_ARTHROPOD_LIMB_COUNT)
