"""Infers from foot slip whether an animated parent holds the root motion of the active action.

A parent may be a moving platform, or an Empty on which the animator keyed the root motion. Planted feet are static
relative to the platform in the first case, and relative to the world in the second.
"""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
from bpy.types import Scene

from .. import dependencies
from ..transforms import FloatArray
from .pose_evaluator import PoseEvaluator
from .proxy_armature import ProxyArmature
from .takes import Take

MAX_SLIP_RATIO = 0.5  # an object's motion is root motion if it reduces foot slip below this fraction
_MAX_PAIR_COUNT = 200  # pairs of consecutive samples that are compared
_MIN_FOOT_DEPTH = 3  # ancestors of a foot bone. A root or an IK control has fewer, and may rest on the floor.
_FOOT_HEIGHT = 0.1  # above the lowest joint, as a fraction of the pose's height
_MIN_SLIP_DIFFERENCE = 1e-4  # metres; below this, the object does not move between the two samples


def resolve_isolation(
    scene: Scene, take: Take, time_slice_seconds: float, progress: float
) -> Generator[float, None, Take]:
    """Return `take` with an alternative isolation if that reduces foot slip by `MAX_SLIP_RATIO`.

    Yields `progress` after each time slice. The caller must remove the temporary data-blocks.
    """
    if not take.isolation.alternatives or take.times.count < 2:
        return take
    bones = enumerate(take.armature.data.bones, 1)
    indices = [index for index, bone in bones if bone.use_deform and len(bone.parent_recursive) >= _MIN_FOOT_DEPTH]
    if not indices:
        return take
    inputs = dependencies.build_graph(take.armature)
    evaluator = PoseEvaluator(scene, dependencies.requires_user_scene(inputs))
    starts = np.unique(np.linspace(0, take.times.count - 2, _MAX_PAIR_COUNT).round())
    sample_indices = np.union1d(starts, starts + 1)
    best_isolation, best_slips = take.isolation, None
    for isolation in (take.isolation, *take.isolation.alternatives):
        proxy = ProxyArmature(take.armature, inputs, isolation, evaluator.lazy_scene)
        if take.is_solo and take.action:
            proxy.play_solo(take.action)
        proxy.play_companions(isolation)
        chunks = []
        for matrices in evaluator.evaluate_chunks(
            proxy.armature, take.times.get_frames(sample_indices), time_slice_seconds
        ):
            chunks.append(matrices[..., 3][:, indices])
            yield progress
        positions, pair_indices = np.concatenate(chunks), np.searchsorted(sample_indices, starts)
        slips = _measure_slips(positions[pair_indices], positions[pair_indices + 1])
        if best_slips is None or _has_less_slip(slips, best_slips):
            best_isolation, best_slips = isolation, slips
    return replace(take, isolation=best_isolation)


def _measure_slips(before: FloatArray, after: FloatArray) -> FloatArray:
    """Return the (pairs,) minimum displacement of the low joints, from (pairs, joints, 3) world positions."""
    heights = before[..., 2] - before[..., 2].min(axis=1, keepdims=True)
    is_low = heights <= _FOOT_HEIGHT * heights.max(axis=1, keepdims=True)
    return np.where(is_low, np.linalg.norm(after - before, axis=-1), np.inf).min(axis=1)


def _has_less_slip(slips: FloatArray, reference: FloatArray) -> bool:
    differs = np.abs(slips - reference) > _MIN_SLIP_DIFFERENCE
    return bool(slips[differs].sum() < MAX_SLIP_RATIO * reference[differs].sum())
