"""Arm and leg candidates: joint triples scored by name, proportions and hierarchy."""

import math
from collections.abc import Iterator
from itertools import islice, pairwise, product
from typing import NamedTuple

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.rig.mapping.skeleton_graph import SkeletonGraph
from motion_judge.rig.roles import SIDES

LimbParts = tuple[str, str, str]
ARM_CHAIN: LimbParts = ("upper_arm", "lower_arm", "hand")
LEG_CHAIN: LimbParts = ("upper_leg", "lower_leg", "foot")

MAX_NAME_CANDIDATES = 6  # for each joint of a limb
MAX_BONES_PER_SEGMENT = 5  # allows for twist bones within a segment
MAX_LIMB_CANDIDATES = 240
DETACHED_JOINT_PENALTY = 2.5  # score; for a joint that is not a descendant of the previous one
MAX_NAMED_LIMB_PENALTY = 1.4  # score; above this, a named limb competes with shape-based candidates
MISSING_END_PENALTY = 1.5  # score; for a limb without a hand or foot
MID_SEGMENT_PENALTY = 3.0  # score; for a limb that starts in the middle of its upper segment
_MIN_PART_NAME_SCORE = 2  # excludes generic words, such as "arm" for a hand
_MIN_NAMED_LIMB_SCORE = 1  # below this, shape penalties cancel the evidence of the names
_MAX_DISTAL_PENALTY = 2.5  # score; keeps a limb with a long attachment as a candidate
_MAX_DISTAL_LENGTH = 0.45  # limb lengths beyond the end joint; separates a hand from a cape or tail
_MIN_SPECIFIC_NAME_SCORE = 2.8  # requires an exact name, with at most minor extra words
_HALF_SEGMENT_TOLERANCE = 0.1  # fraction of the length; two halves of a segment are equally long
_MIN_SEGMENT_RATIO = 0.4  # lower to upper segment length; below this the joints are not a limb
_MAX_SEGMENT_RATIO = 2.4  # lower to upper segment length; above this the joints are not a limb
_TYPICAL_SEGMENT_RATIO = 0.95  # lower to upper segment length in a human
_SEGMENT_RATIO_TOLERANCE = 1.2  # factor around the typical ratio that is not penalised
_MIN_BONE_FRACTION = 0.02  # of a segment; shorter bones are coincident joints
_EVEN_SPACING_TOLERANCE = 0.1  # fraction of a segment; twist bones are evenly spaced, unlike a clavicle
_MIN_TWIST_BONE_FRACTION = 0.2  # of a segment; a twist bone does not start closer to the next joint
_MIN_STRAIGHTNESS = 0.93  # chord to path length; a chain that bends more contains a joint


class LimbCandidate(NamedTuple):
    """The three joints of a limb: shoulder or hip, elbow or knee, and wrist or ankle."""

    upper: int
    lower: int
    end: int | None
    upper_length: float  # the length of the upper segment
    length: float  # of both segments
    score: float

    @property
    def joints(self) -> tuple[int, ...]:
        return (self.upper, self.lower) if self.end is None else (self.upper, self.lower, self.end)

    def get_joint_positions(self, graph: SkeletonGraph) -> FloatArray:
        """Return (poses, 3, 3) joint positions. A missing end is extrapolated, assuming a straight limb at rest."""
        if self.end is not None:
            return graph.world_positions[:, self.joints]
        upper, lower = graph.world_positions[:, self.upper], graph.world_positions[:, self.lower]
        return np.stack([upper, lower, lower + graph.rotate_rest_vector(self.lower, lower[0] - upper[0])], axis=1)


def compute_log_deviation(ratio: float, typical_ratio: float, tolerance: float) -> float:
    """Return the log distance of `ratio` from [typical_ratio / tolerance, typical_ratio * tolerance]; 0 inside."""
    return max(0.0, abs(math.log(max(ratio, 1e-9) / typical_ratio)) - math.log(tolerance))


def find_limbs_by_name(graph: SkeletonGraph, parts: LimbParts) -> list[LimbCandidate]:
    """Return the best limb per side whose joint names all match `parts`, regardless of hierarchy."""
    best_limbs = []
    for side in SIDES:
        uppers, lowers, ends = (
            [
                bone
                for bone in graph.find_named_bones(part, side)
                if graph.labels[bone].part_scores[part] >= _MIN_PART_NAME_SCORE
            ][:MAX_NAME_CANDIDATES]
            for part in parts
        )
        limbs = [
            _add_name_score(graph, parts, limb)
            for upper, lower, end in product(uppers, lowers, [*ends, None])
            if (limb := _create_candidate(graph, upper, lower, end))
            and graph.labels[upper].part_scores != graph.labels[lower].part_scores  # "leg1" and "leg2" are ambiguous
            and (end is not None or _is_terminal_bone(graph, lower))
        ]
        best_limbs += sorted(
            (limb for limb in limbs if limb.score > _MIN_NAMED_LIMB_SCORE), key=lambda limb: -limb.score
        )[:1]
    return best_limbs


def is_unambiguous(graph: SkeletonGraph, parts: LimbParts, limb: LimbCandidate) -> bool:
    """Return whether the proportions and hierarchy of `limb` agree with its names."""
    name_score = sum(graph.labels[bone].part_scores[part] for bone, part in zip(limb.joints, parts, strict=False))
    return limb.score > name_score - MAX_NAMED_LIMB_PENALTY


def find_limbs_by_shape(graph: SkeletonGraph) -> list[LimbCandidate]:
    """Return all joint chains with the proportions of a limb, scored without names."""
    starts = [list(_iterate_segment_starts(graph, bone)) for bone in graph.bones]
    triples: list[tuple[int, int, int | None]] = [
        (upper, lower, end) for end in graph.bones for lower in starts[end] for upper in starts[lower]
    ]
    triples += [
        (upper, lower, None) for lower in graph.bones if _is_terminal_bone(graph, lower) for upper in starts[lower]
    ]
    limbs = []
    for triple in triples:
        if limb := _create_candidate(graph, *triple):
            distal_length = 0.0 if limb.end is None else graph.subtree_lengths[limb.end] / limb.length
            limbs.append(
                limb._replace(
                    score=limb.score - min(_MAX_DISTAL_PENALTY, 4 * max(0.0, distal_length - _MAX_DISTAL_LENGTH))
                )
            )
    return limbs


def select_best_candidates(graph: SkeletonGraph, parts: LimbParts, limbs: list[LimbCandidate]) -> list[LimbCandidate]:
    """Return the `limbs` that best match `parts`, favouring long ones because fingers and hair have the same shape."""
    scored = (_add_name_score(graph, parts, limb) for limb in limbs)
    allowed = [limb for limb in scored if not any(graph.labels[bone].is_auxiliary for bone in limb.joints)]
    return sorted(allowed, key=lambda limb: -limb.score - 2 * math.log(limb.length))[:MAX_LIMB_CANDIDATES]


def _is_terminal_bone(graph: SkeletonGraph, bone: int) -> bool:
    return all(graph.labels[child].is_auxiliary or not graph.deform_mask[child] for child in graph.children[bone])


def _add_name_score(graph: SkeletonGraph, parts: LimbParts, limb: LimbCandidate) -> LimbCandidate:
    name_score = sum(map(graph.score_name, limb.joints, parts))
    return limb._replace(
        score=limb.score + name_score - MID_SEGMENT_PENALTY * _starts_mid_segment(graph, parts[0], limb)
    )


def _starts_mid_segment(graph: SkeletonGraph, part: str, limb: LimbCandidate) -> bool:
    """Return whether the upper bone is the second half of a segment, like Rigify's "upper_arm.L.001"."""
    parent = graph.parents[limb.upper]
    if (
        parent < 0
        or graph.labels[parent] != graph.labels[limb.upper]
        or graph.score_name(parent, part) < _MIN_SPECIFIC_NAME_SCORE
    ):
        return False
    return abs(graph.get_distance(parent, limb.upper) - limb.upper_length) < _HALF_SEGMENT_TOLERANCE * limb.upper_length


def _create_candidate(graph: SkeletonGraph, upper: int, lower: int, end: int | None) -> LimbCandidate | None:
    """Return a candidate scored by shape, or None if the joints cannot form a limb."""
    upper_length = graph.get_distance(upper, lower)
    lower_length = upper_length if end is None else graph.get_distance(lower, end)
    if not _MIN_SEGMENT_RATIO * upper_length < lower_length < _MAX_SEGMENT_RATIO * upper_length or graph.is_ancestor(
        lower, upper
    ):
        return None
    if end is not None and (graph.is_ancestor(end, lower) or graph.is_ancestor(end, upper)):
        return None
    cost = 4 * compute_log_deviation(
        lower_length / upper_length, _TYPICAL_SEGMENT_RATIO, _SEGMENT_RATIO_TOLERANCE
    ) + _compute_segment_cost(graph, upper, lower)
    if end is None:  # a rig without hands is unlikely to have twist bones
        cost += MISSING_END_PENALTY * (1 if graph.parents[lower] == upper else 2)
    else:
        cost += _compute_segment_cost(graph, lower, end)
    return LimbCandidate(upper, lower, end, upper_length, upper_length + lower_length, -cost)


def _compute_segment_cost(graph: SkeletonGraph, start: int, stop: int) -> float:
    """Return the penalty for treating `start` to `stop` as one segment: 0 for one bone, low for a straight chain."""
    if graph.parents[stop] == start:
        return 0.0
    if not graph.is_ancestor(start, stop):
        return DETACHED_JOINT_PENALTY
    path = [stop, *islice(graph.iterate_ancestors(stop), graph.depths[stop] - graph.depths[start])]
    length_fractions = [graph.get_distance(a, b) / graph.get_distance(start, stop) for a, b in pairwise(path)]
    significant_fractions = [
        fraction for fraction in length_fractions if fraction > _MIN_BONE_FRACTION
    ] or length_fractions
    is_even = max(significant_fractions) - min(significant_fractions) < _EVEN_SPACING_TOLERANCE
    cost = (
        0.1 * (len(length_fractions) - 1)
        + (0.05 if is_even else 0.3) * (len(significant_fractions) - 1)
        + 8 * (sum(length_fractions) - 1)
    )
    cost += 0.4 * (_MIN_BONE_FRACTION < length_fractions[0] < _MIN_TWIST_BONE_FRACTION)
    allowed_part_scores: tuple[dict[str, float], ...] = (
        {},
        graph.labels[start].part_scores,
        graph.labels[stop].part_scores,
    )
    intermediate_labels = [graph.labels[bone] for bone in path[1:-1]]
    return min(DETACHED_JOINT_PENALTY, cost) + 2 * any(
        label.part_scores not in allowed_part_scores and label.penalty < 1 for label in intermediate_labels
    )


def _iterate_segment_starts(graph: SkeletonGraph, stop: int) -> Iterator[int]:
    """Yield the ancestors of `stop` from which the chain to `stop` is straight in every pose."""
    path = [stop, *islice(graph.iterate_ancestors(stop), MAX_BONES_PER_SEGMENT)]
    joints = graph.world_positions[:, path]
    chord_lengths = rot.compute_norm(joints[:, 1:] - joints[:, :1])
    path_lengths = rot.compute_norm(joints[:, 1:] - joints[:, :-1]).cumsum(axis=1)
    for start, is_straight in zip(
        path[1:], (chord_lengths >= _MIN_STRAIGHTNESS * path_lengths).all(axis=0), strict=True
    ):
        if is_straight and graph.get_distance(start, stop) > 0:
            yield start
