"""Detects the skin of an arm or a leg inside another part of the body."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.skin_intersections import (
    Intersections,
    concatenate_intersections,
    iterate_skin_intersections,
)
from motion_judge.analysis.skin_parts import REGIONS, ROLE_REGIONS
from motion_judge.checks.context import Check, CheckContext, CheckSkipped, Detection, Thresholds
from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.common.caching import cache_per_object
from motion_judge.motion.filters import apply_maximum_filter, apply_minimum_filter
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.joint_motion import STANDARD_SIZE_CM
from motion_judge.rig.roles import ROLES

MAX_GAP_S = 0.2  # intersections closer in time are one detection


class DeepestIntersections(NamedTuple):
    """The deepest point of each pair of regions, at the samples that are 1/30 s apart."""

    points: Intersections
    pairs: IntArray  # (points,) index of the unordered pair of regions


@cache_per_object
def find_deepest_intersections(analysis: ClipAnalysis) -> DeepestIntersections:
    """Return the intersections of `analysis`, which must have a skin."""
    skin, stride = analysis.skin, analysis.joint_motion.difference_stride
    assert skin
    sample_indices, chunks = np.arange(0, len(analysis.joint_motion), stride), []
    for points in iterate_skin_intersections(skin.shape, sample_indices, skin.compute_matrices):
        points = points.select_rows(np.argsort(-points.depths))
        keys = points.sample_indices * len(REGIONS) ** 2 + _get_point_pairs(points)
        chunks.append(points.select_rows(np.unique(keys, return_index=True)[1]))
    points = concatenate_intersections(chunks)
    return DeepestIntersections(points, _get_point_pairs(points))


def _get_point_pairs(points: Intersections) -> IntArray:
    return get_pair_indices(ROLE_REGIONS[points.roles], ROLE_REGIONS[points.other_roles])


def get_pair_indices(regions: IntArray, other_regions: IntArray) -> IntArray:
    """Return the index of each unordered pair of regions."""
    return np.minimum(regions, other_regions) * len(REGIONS) + np.maximum(regions, other_regions)


def detect_mesh_intersections(context: CheckContext, thresholds: Thresholds) -> Iterator[Detection]:
    """Yield each interval in which two regions of the body intersect. The magnitude is the depth in centimetres."""
    context.require_humanoid()
    if context.analysis.skin is None:
        skeleton, fallback = context.analysis.clip.skeleton, "so self_intersection tests thin capsules instead"
        if skeleton.skin_error:
            raise CheckSkipped(f"the rig's mesh was not read, {fallback}: {skeleton.skin_error}")
        reason = "no mesh" if skeleton.skin is None else "no mesh on all four limbs"
        raise CheckSkipped(f"the rig has {reason}, {fallback}")
    joint_motion, deepest = context.joint_motion, find_deepest_intersections(context.analysis)
    stride = joint_motion.difference_stride
    for pair in np.unique(deepest.pairs):
        points = deepest.points.select_rows(deepest.pairs == pair)
        depths: FloatArray = np.zeros(-(-len(joint_motion) // stride))
        depths[points.sample_indices // stride] = points.depths
        # An intersection on fewer than 3 frames at 30 fps is a limb that swings past, which is not visible.
        depths = apply_maximum_filter(apply_minimum_filter(depths, 1), 1)
        is_deep = depths > thresholds.warning / 2 / STANDARD_SIZE_CM
        for run in find_runs(is_deep, max_gap=joint_motion.count_samples(MAX_GAP_S) // stride):
            peak_index = (run.start + int(depths[run.indices].argmax())) * stride
            row, depth = np.searchsorted(points.sample_indices, peak_index), float(depths[run.indices].max())
            if depth * STANDARD_SIZE_CM < thresholds.warning:  # a hand that rests on the body must not lower the score
                continue
            joints = tuple(
                joint_motion.get_joint_index(ROLES[roles[row]]) for roles in (points.roles, points.other_roles)
            )
            name, other_name = (joint_motion.bone_names[joint] for joint in joints)
            distance_cm = depth * joint_motion.body_size_cm
            yield Detection(
                Interval(run.start * stride, min((run.end + 1) * stride, len(joint_motion)) - 1),
                joints,
                depth * STANDARD_SIZE_CM,
                distance_cm,
                "cm",
                f"The skin of {name} is {distance_cm:.0f} cm inside {other_name}",
                peak_index=peak_index,
            )


# Centimetres of depth. Flesh and cloth give way by less than the warning threshold.
MESH_INTERSECTION = Check(
    "mesh_intersection",
    detect_mesh_intersections,
    mocap=Thresholds(3, 6),
    game=Thresholds(3, 8),
    stylised=Thresholds(9, np.inf),
    requires_motion=False,
)
