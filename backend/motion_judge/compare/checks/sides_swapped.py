"""Detects limbs that follow the opposite side of the source."""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import Thresholds
from motion_judge.common.array_types import FloatArray
from motion_judge.compare.aligned_pair import AlignedPair, Difference
from motion_judge.compare.segments import LIMB_CHAINS, MIRROR_SCALE, compute_angle_degrees, compute_local_directions
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.rig.roles import SIDES

THRESHOLDS = Thresholds(2.5, 4)  # degrees by which the opposite side fits better; less is symmetric motion
MAX_SWAPPED_ERROR_RATIO = 0.55  # opposite-side error over same-side error; excludes chance fits


def find_swapped_limbs(pair: AlignedPair) -> dict[str, tuple[float, bool]]:
    """Map each swapped limb kind, 'arm' or 'leg', to (error reduction in degrees, whether it is mirrored)."""
    swapped = {}
    sample_slice = get_subsample_slice(len(pair.target_motion))
    for kind in ("arm", "leg"):
        limbs = [f"{side}_{kind}" for side in SIDES]
        if not pair.has_shared_roles(*(role for limb in limbs for role in LIMB_CHAINS[limb][:2])):
            continue
        target_directions, source_directions = (
            np.concatenate([compute_local_directions(canonical, limb) for limb in limbs], axis=1)
            for canonical in (
                pair.target_motion.slice_samples(sample_slice),
                pair.source_motion.slice_samples(sample_slice),
            )
        )
        opposite_directions = source_directions[:, [2, 3, 0, 1]]
        same_side_error, mirrored_error = (
            float(compute_angle_degrees(target_directions, directions).mean())
            for directions in (source_directions, opposite_directions * MIRROR_SCALE)
        )
        # A crossed bone map may add a constant rotation to each bone, so also compare with that removed.
        same_side_residual, crossed_residual = (
            _compute_procrustes_error(target_directions, source_directions),
            _compute_procrustes_error(target_directions, opposite_directions),
        )
        if mirrored_error < MAX_SWAPPED_ERROR_RATIO * same_side_error:
            swapped[kind] = same_side_error - mirrored_error, True
        elif crossed_residual < MAX_SWAPPED_ERROR_RATIO * same_side_residual and same_side_error > 2 * THRESHOLDS.error:
            swapped[kind] = (
                min(2 * (same_side_residual - crossed_residual), same_side_error),
                mirrored_error < same_side_error,
            )
    return {kind: swap for kind, swap in swapped.items() if swap[0] >= THRESHOLDS.warning}


def detect_swapped_sides(pair: AlignedPair, swapped: dict[str, tuple[float, bool]]) -> Iterator[Difference]:
    """Yield one difference for all limbs in `swapped`, the result of `find_swapped_limbs`."""
    if not swapped:
        return
    degrees = max(gain for gain, _ in swapped.values())
    is_mirror = len(swapped) == 2 and all(mirrored for _, mirrored in swapped.values())
    roles = [LIMB_CHAINS[f"{side}_{kind}"][0] for kind in swapped for side in SIDES]
    message = f"The left {' and '.join(swapped)} {'do' if len(swapped) == 2 else 'does'} what the source's right "
    message += f"{'do' if len(swapped) == 2 else 'does'}, and the other way round"
    detection = pair.create_detection(None, roles, degrees, degrees, "deg", message)
    yield Difference("sides_swapped", detection, "mirrored" if is_mirror else "crossed")


def _compute_procrustes_error(target_directions: FloatArray, source_directions: FloatArray) -> float:
    """Return the mean degrees between (samples, bones, 3) directions after an orthogonal fit per bone."""
    left, _, right = np.linalg.svd(np.einsum("sbi,sbj->bij", target_directions, source_directions))
    return float(
        compute_angle_degrees(target_directions, np.einsum("bij,sbj->sbi", left @ right, source_directions)).mean()
    )
