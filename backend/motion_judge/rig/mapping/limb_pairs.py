"""Selects the highest-scoring pairs of arms and legs, and assigns their sides."""

import math
from itertools import chain, combinations, pairwise, product, takewhile
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.rig.mapping.limb_candidates import (
    ARM_CHAIN,
    LEG_CHAIN,
    LimbCandidate,
    LimbParts,
    compute_log_deviation,
    find_limbs_by_name,
    find_limbs_by_shape,
    is_unambiguous,
    select_best_candidates,
)
from motion_judge.rig.mapping.skeleton_graph import SkeletonGraph, compute_pose_median
from motion_judge.rig.roles import SIDES

TYPICAL_PAIR_WIDTH = {ARM_CHAIN: 0.7, LEG_CHAIN: 0.25}  # between the two upper joints, in limb lengths
MAX_PAIR_CANDIDATES = 24
MAX_ONE_ARM_LEG_CANDIDATES = 4  # leg pairs to try for a rig with one arm
LEG_PAIR_BONUS = 10.0  # score; if the legs cost more than this, the rig is mapped as an upper body
MISSING_ARM_PENALTY = 5.0  # score; prefers two arms unless the second matches poorly
MIN_ASSIGNMENT_SCORE = -3.0  # below this, the rig has no plausible limbs
# Human proportions as (typical ratio, factor around it that is not penalised).
_ARM_TO_TORSO_PRIOR = 1.1, 1.3
_LEG_TO_TORSO_PRIOR = 1.75, 1.15
_SHOULDER_TO_HIP_WIDTH_PRIOR = 1.9, 1.4
_MIN_RELATIVE_LIMB_LENGTH = 0.6  # of the longest best pair; shorter pairs, such as fingers, are penalised
_MAX_REST_ARM_COSINE = 0.99  # between the arms; a degenerate rest pose points all bones in one direction
_MIN_STANDING_LEG_COSINE = 0.7  # between legs and torso axis; about 45 degrees separates bipeds from quadrupeds
_MIN_MIRROR_RATIO = 0.85  # between upper segment lengths of limbs without side names; allows for asymmetry
_MAX_MIRROR_RATIO = 1.18  # approximately the reciprocal of the minimum
_MAX_DIGITLESS_SUBTREE_SIZE = 5  # bones; a larger end subtree has fingers or toes
_MAX_ATTACHMENT_LENGTH = 0.4  # limb lengths from the branch point to the upper joint; at most a clavicle
_MAX_WIDTH_PENALTY = 4.0  # score; keeps unusually wide or narrow rigs as candidates
_WIDTH_TOLERANCE = 1.3  # factor around TYPICAL_PAIR_WIDTH that is not penalised
_MAX_HIP_AXIS_COSINE = 0.5  # to the torso axis; the hip axis is within 30 degrees of perpendicular


class LimbPair(NamedTuple):
    """Two mirrored limbs, or a single arm."""

    limbs: tuple[LimbCandidate, ...]
    width: float
    score: float
    midpoint: FloatArray  # (poses, 3) halfway between the upper joints
    lateral_axis: FloatArray  # (poses, 3) the direction from right to left
    sides: tuple[str, ...] = SIDES  # per limb; this and `lateral_axis` are provisional until `assign_sides`

    @property
    def first(self) -> LimbCandidate:
        return self.limbs[0]

    @property
    def last(self) -> LimbCandidate:
        return self.limbs[-1]

    @property
    def length(self) -> float:
        return (self.first.length + self.last.length) / 2

    def compute_directions(self, graph: SkeletonGraph) -> FloatArray:
        """Return (poses, limbs, 3) unit vectors from each upper joint to the limb's farthest descendant."""
        tip_bones = [graph.find_farthest_descendant(limb.joints[-1]) for limb in self.limbs]
        return rot.normalize_vectors(
            graph.world_positions[:, tip_bones] - graph.world_positions[:, [limb.upper for limb in self.limbs]]
        )


class LimbAssignment(NamedTuple):
    """The arms and legs of a rig. `legs` is None for an upper-body rig."""

    arms: LimbPair
    legs: LimbPair | None

    def has_named_arms(self, graph: SkeletonGraph) -> bool:
        """Return whether the first arm's upper bone is named as an upper arm."""
        return "upper_arm" in graph.labels[self.arms.first.upper].part_scores


def assign_limbs(graph: SkeletonGraph) -> LimbAssignment | None:
    """Return the highest-scoring arms and legs, or None if no candidate is plausible.

    Named limbs are accepted if their shape agrees. Otherwise names only add to the scores of a search by shape.
    """
    pairs: dict[LimbParts, list[LimbPair]] = {}
    limbs: dict[LimbParts, list[LimbCandidate]] = {}
    shape_candidates: list[LimbCandidate] = []
    for parts in (ARM_CHAIN, LEG_CHAIN):
        limbs[parts] = find_limbs_by_name(graph, parts)
        if sum(is_unambiguous(graph, parts, limb) for limb in limbs[parts]) < 2:
            shape_candidates = shape_candidates or find_limbs_by_shape(graph)
            limbs[parts] += select_best_candidates(graph, parts, shape_candidates)
        pairs[parts] = _find_limb_pairs(graph, parts, limbs[parts])
    if not any(pairs.values()):
        return None
    max_limb_length = max(candidates[0].length for candidates in pairs.values() if candidates)

    def score_pair(pair: LimbPair) -> float:
        return pair.score - 4 * max(0.0, math.log(_MIN_RELATIVE_LIMB_LENGTH * max_limb_length / pair.length))

    best_score, assignment = max(
        ((score_pair(arms), LimbAssignment(arms, None)) for arms in pairs[ARM_CHAIN]),
        key=itemgetter(0),
        default=(0, None),
    )
    if assignment is None or best_score < MIN_ASSIGNMENT_SCORE:
        best_score, assignment = MIN_ASSIGNMENT_SCORE, None
    single_arm_candidates = (
        (_create_single_arm_pair(graph, arm, legs), legs)
        for legs, arm in product(pairs[LEG_CHAIN][:MAX_ONE_ARM_LEG_CANDIDATES], limbs[ARM_CHAIN][:MAX_PAIR_CANDIDATES])
        if arm.score - MISSING_ARM_PENALTY + score_pair(legs) + LEG_PAIR_BONUS > best_score
    )
    for arms, legs in chain(product(pairs[ARM_CHAIN], pairs[LEG_CHAIN]), single_arm_candidates):
        upper_bound = score_pair(arms) + score_pair(legs) + LEG_PAIR_BONUS  # the torso fit is never positive
        if upper_bound > best_score and all(
            _are_disjoint(graph, arm, leg) for arm, leg in product(arms.limbs, legs.limbs)
        ):
            best_score, assignment = max(
                (best_score, assignment),
                (upper_bound + _score_torso_fit(graph, arms, legs), LimbAssignment(arms, legs)),
                key=itemgetter(0),
            )
    return assignment


def compute_torso_length(arms: LimbPair, legs: LimbPair) -> float:
    """Return the median distance between the hip midpoint and the shoulder midpoint, in source units."""
    return max(float(compute_pose_median(rot.compute_norm(arms.midpoint - legs.midpoint))), 1e-6 * legs.length)


def has_standing_rest_pose(graph: SkeletonGraph, assignment: LimbAssignment) -> bool:
    """Return whether the rest pose is upright, with the legs aligned with the torso axis."""
    if assignment.legs is None:
        return bool(np.dot(*assignment.arms.compute_directions(graph)[0]) < _MAX_REST_ARM_COSINE)
    down = rot.normalize_vectors(assignment.legs.midpoint - assignment.arms.midpoint)[0]
    return bool((assignment.legs.compute_directions(graph)[0] @ down > _MIN_STANDING_LEG_COSINE).all())


def assign_sides(graph: SkeletonGraph, assignment: LimbAssignment) -> LimbAssignment:
    """Return `assignment` with sides determined from bone names, or else from the facing direction."""
    arms, legs = assignment
    arm_name_score = _score_left_by_name(graph, arms)
    if legs is None:
        return LimbAssignment(_orient_pair(arms, arm_name_score or _score_left_by_arms(graph, arms)), None)
    leg_name_score = _score_left_by_name(graph, legs)
    axis_sign = math.copysign(1, rot.dot(arms.lateral_axis, legs.lateral_axis).sum())
    leg_side_score = (
        leg_name_score or axis_sign * arm_name_score or _score_left_by_legs(graph, _orient_pair(arms, axis_sign), legs)
    )
    return LimbAssignment(
        _orient_pair(arms, arm_name_score or axis_sign * leg_side_score), _orient_pair(legs, leg_side_score)
    )


def _are_disjoint(graph: SkeletonGraph, a: LimbCandidate, b: LimbCandidate) -> bool:
    return not (
        graph.is_ancestor(a.upper, b.upper) or graph.is_ancestor(b.upper, a.upper) or set(a.joints) & set(b.joints)
    )


def _find_limb_pairs(graph: SkeletonGraph, parts: LimbParts, limbs: list[LimbCandidate]) -> list[LimbPair]:
    """Return the best pairs of `limbs`, scored by symmetry of length and hierarchy and by their separation."""
    starts = graph.world_positions[:, [limb.upper for limb in limbs]]
    widths = compute_pose_median(rot.compute_norm(starts[:, :, None] - starts[:, None])).tolist()
    ranked = []
    for (i, a), (j, b) in combinations(enumerate(limbs), 2):
        sides = graph.labels[a.upper].side, graph.labels[b.upper].side
        is_mirrored = (
            sides[0] != sides[1]
            if all(sides)
            else _MIN_MIRROR_RATIO < a.upper_length / b.upper_length < _MAX_MIRROR_RATIO
        )
        if not is_mirrored or not _are_disjoint(graph, a, b):
            continue
        asymmetry = 5 * (
            compute_log_deviation(a.upper_length / b.upper_length, 1, 1)
            + compute_log_deviation(a.length / b.length, 1, 1)
        )
        depth_differences = [graph.depths[x] - graph.depths[y] for x, y in zip(a.joints, b.joints, strict=False)]
        asymmetry += sum(previous != current for previous, current in pairwise([0, *depth_differences]))
        asymmetry += compute_log_deviation(graph.subtree_sizes[a.upper] / graph.subtree_sizes[b.upper], 1, 1) + (
            len(a.joints) != len(b.joints)
        )
        width_penalty = _compute_width_penalty(parts, 2 * widths[i][j] / (a.length + b.length))
        has_digits = (
            min(graph.subtree_sizes[a.joints[-1]], graph.subtree_sizes[b.joints[-1]]) > _MAX_DIGITLESS_SUBTREE_SIZE
        )
        score = a.score + b.score - asymmetry - width_penalty + (1.5 if parts == ARM_CHAIN else 0.5) * has_digits
        ranked.append((-score - 4 * math.log(a.length + b.length), i, j, score))
    pairs = []
    for _, i, j, score in sorted(ranked)[:MAX_PAIR_CANDIDATES]:
        first, other = starts[:, i], starts[:, j]
        pair = LimbPair(
            (limbs[i], limbs[j]), widths[i][j], score, (first + other) / 2, rot.normalize_vectors(first - other)
        )
        pairs.append(
            pair._replace(score=score - 6 * max(0.0, _compute_attachment_length(graph, pair) - _MAX_ATTACHMENT_LENGTH))
        )
    return pairs


def _create_single_arm_pair(graph: SkeletonGraph, arm: LimbCandidate, legs: LimbPair) -> LimbPair:
    """Return a pair for a single `arm`, with its width and midpoint mirrored across the sagittal plane of `legs`."""
    shoulder = graph.world_positions[:, arm.upper]
    lateral_offsets = rot.dot(shoulder - legs.midpoint, legs.lateral_axis)
    median_offset = float(compute_pose_median(lateral_offsets))
    width, lateral_axis = 2 * abs(median_offset), math.copysign(1, median_offset) * legs.lateral_axis
    score = arm.score - MISSING_ARM_PENALTY - 2 * _compute_width_penalty(ARM_CHAIN, width / arm.length)
    return LimbPair((arm,), width, score, shoulder - lateral_offsets[:, None] * legs.lateral_axis, lateral_axis)


def _compute_width_penalty(parts: LimbParts, width: float) -> float:
    """Return the penalty for the `width` between two limbs, in limb lengths."""
    return min(_MAX_WIDTH_PENALTY, 2.5 * compute_log_deviation(width, TYPICAL_PAIR_WIDTH[parts], _WIDTH_TOLERANCE))


def _compute_attachment_length(graph: SkeletonGraph, pair: LimbPair) -> float:
    """Return the path length from the pair's branch point to the first upper joint, in limb lengths."""
    ancestors = takewhile(
        lambda bone: not graph.is_ancestor(bone, pair.last.upper), graph.iterate_ancestors(pair.first.upper)
    )
    return sum(graph.get_distance(a, b) for a, b in pairwise([pair.first.upper, *ancestors])) / pair.length


def _score_torso_fit(graph: SkeletonGraph, arms: LimbPair, legs: LimbPair) -> float:
    """Return a score of at most 0 for how well `arms` and `legs` fit the top and bottom of one torso."""
    torso_length = compute_torso_length(arms, legs)
    cost = 2 * compute_log_deviation(arms.length / torso_length, *_ARM_TO_TORSO_PRIOR) + 2 * compute_log_deviation(
        legs.length / torso_length, *_LEG_TO_TORSO_PRIOR
    )
    cost += 2 * compute_log_deviation(arms.width / max(legs.width, 1e-6 * torso_length), *_SHOULDER_TO_HIP_WIDTH_PRIOR)
    chest = graph.find_lowest_common_ancestor(arms.first.upper, arms.last.upper)
    cost += 2 * (chest is not None and graph.is_ancestor(chest, legs.first.upper))  # trees start at the pelvis
    cost += 3 * (1 - abs(float(compute_pose_median(rot.dot(arms.lateral_axis, legs.lateral_axis)))))
    down = rot.normalize_vectors(legs.midpoint - arms.midpoint)
    cost += 12 * max(0.0, abs(float(compute_pose_median(rot.dot(legs.lateral_axis, down)))) - _MAX_HIP_AXIS_COSINE)
    leg_alignment = rot.dot(legs.compute_directions(graph).mean(axis=1), down)
    return 1.5 * (float(leg_alignment.max()) - 1) - cost


def _orient_pair(pair: LimbPair, left_score: float) -> LimbPair:
    return pair if left_score >= 0 else pair._replace(lateral_axis=-pair.lateral_axis, sides=SIDES[::-1])


def _score_left_by_name(graph: SkeletonGraph, pair: LimbPair) -> float:
    """Return a score that is positive if names put the first limb on the left, and negative for the right."""
    side_signs = {"left": 1, "right": -1, "": 0}
    first, *other = (sum(side_signs[graph.labels[bone].side] for bone in limb.joints) for limb in pair.limbs)
    return first - sum(other)


def _score_left_by_legs(graph: SkeletonGraph, arms: LimbPair, legs: LimbPair) -> float:
    """Return a positive score if knee flexion, toe direction and forearms imply that the first limbs are left."""
    left = legs.lateral_axis
    score = 0.3 * _score_left_by_arms(graph, arms, legs.midpoint)
    score += 0.1 * left[0, 0]  # tie-break: glTF and Blender both put a character's left at +X
    for leg in legs.limbs:
        hip, knee, ankle = leg.get_joint_positions(graph).swapaxes(0, 1)
        thigh, shin = rot.normalize_vectors(knee - hip), rot.normalize_vectors(ankle - knee)
        score += 0.3 * rot.dot(rot.cross(thigh, arms.midpoint - hip), left).mean() / legs.length
        score += 2 * rot.dot(rot.cross(thigh, shin), left).mean()
        if leg.end is not None:
            foot = rot.normalize_vectors(graph.world_positions[:, graph.find_farthest_descendant(leg.end)] - ankle)
            score += rot.dot(rot.cross(foot, shin), left).mean()
    return float(score)


def _score_left_by_arms(graph: SkeletonGraph, arms: LimbPair, torso_base: FloatArray | None = None) -> float:
    """Return a positive score if the forearms point forward when the first arm is taken as the left.

    `torso_base` is a (poses, 3) point at the bottom of the torso, by default the root.
    """
    if torso_base is None:
        torso_base = graph.world_positions[:, [0, *graph.iterate_ancestors(arms.first.upper)][-1]]
    forward = rot.normalize_vectors(rot.cross(arms.lateral_axis, arms.midpoint - torso_base))
    _, elbows, wrists = np.stack([arm.get_joint_positions(graph) for arm in arms.limbs]).transpose(2, 0, 1, 3)
    return float(rot.dot(rot.normalize_vectors(wrists - elbows), forward).mean())
