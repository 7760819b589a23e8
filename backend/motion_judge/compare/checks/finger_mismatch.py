"""Detects fingers that curl differently from the source's, each measured from its rig's bind pose."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.checks.context import Thresholds
from motion_judge.common.array_types import FloatArray
from motion_judge.compare.aligned_pair import AlignedPair, Difference
from motion_judge.motion import rotations as rot
from motion_judge.motion.resampling import interpolate_vectors
from motion_judge.rig.fingers import Hand, find_hand
from motion_judge.rig.roles import SIDES

CURL_WEIGHT = 0.25  # a curl sums three joints, and bind poses range from flat to relaxed
MIN_POSED_CURL = 10.0  # degrees: fingers that never curl further were not animated
MIN_FINGER_COUNT = 2  # a single finger in a capture stands for the whole hand, and is mostly noise
MAX_UNMAPPED_ERROR_FRACTION = 0.9  # of the error threshold; many pipelines leave the fingers out on purpose
MAX_AMOUNT_RESIDUAL = 0.3  # of the error; fingers on other axes still curl by the source's amount


@dataclass(frozen=True, eq=False)
class _HandCurl:
    hand: Hand
    curls: FloatArray  # (samples, 3) degrees about the flexion axis and two others, averaged over the fingers


def detect_finger_mismatch(pair: AlignedPair, thresholds: Thresholds) -> Iterator[Difference]:
    """Yield a difference for each hand whose fingers typically curl differently from the source's."""
    for side in SIDES:
        source, target = _measure_curl(pair.source, side), _measure_curl(pair.target, side)
        if not source or not target:
            continue
        source_curls = pair.resample_to_target(source.curls)
        target_curls = target.curls[pair.shared_interval.indices]
        source_amounts, target_amounts = rot.compute_norm(source_curls), rot.compute_norm(target_curls)
        finger_count = min(len(source.hand.fingers), len(target.hand.fingers))
        if not pair.rigs.has_same_axes and (finger_count < MIN_FINGER_COUNT or source_amounts.max() < MIN_POSED_CURL):
            continue
        degrees = float(np.median(rot.compute_norm(target_curls - source_curls)))
        magnitude, hand_name = CURL_WEIGHT * degrees, pair.get_bone_name(f"{side}_hand")
        cause: str | None
        if target_amounts.max() < MIN_POSED_CURL:
            magnitude = min(magnitude, MAX_UNMAPPED_ERROR_FRACTION * thresholds.error)
            message = f"The fingers of {hand_name} stay in the bind pose where the source's curl by {degrees:.0f}°"
            cause = "unmapped"
        else:
            is_backward = np.median(target_curls[:, 0]) < -degrees / 4
            manner = "backwards, " if is_backward else ""
            message = f"The fingers of {hand_name} curl {manner}{degrees:.0f}° away from the source's"
            is_same_amount = np.median(np.abs(source_amounts - target_amounts)) < MAX_AMOUNT_RESIDUAL * degrees
            cause = "bone_axes" if is_same_amount else None
        detection = pair.create_detection(None, [f"{side}_hand"], magnitude, degrees, "deg", message)
        bones = tuple(dict.fromkeys(bone for finger in target.hand.fingers for bone in finger))
        yield Difference("pose_mismatch", detection, cause, finger_bones=bones)


def _measure_curl(analysis: ClipAnalysis, side: str) -> _HandCurl | None:
    """Return the curl of one hand at each sample, or None if it has no fingers or no usable bind pose."""
    anatomy, bones = analysis.anatomy, analysis.rig.bones
    if anatomy.bind is None or f"{side}_hand" not in bones:
        return None
    hand = find_hand(analysis.clip.skeleton, anatomy.bind, side, bones[f"{side}_hand"], bones[f"{side}_lower_arm"])
    if hand is None or not hand.fingers:
        return None
    curls = np.mean(
        [rot.quat_to_rotvec(anatomy.compute_bind_deltas(finger)).sum(axis=1) for finger in hand.fingers], axis=0
    )
    positions = anatomy.bind.positions
    along = positions[[finger[-1] for finger in hand.fingers]].mean(axis=0) - positions[bones[f"{side}_hand"]]
    normal = rot.normalize_vectors(rot.cross(hand.flexion_axis, along))
    axes = np.stack([hand.flexion_axis, normal, rot.cross(hand.flexion_axis, normal)], axis=1)
    pose_indices = np.minimum(np.arange(len(analysis.joint_motion)) / anatomy.stride, len(curls) - 1)
    return _HandCurl(hand, interpolate_vectors(np.degrees(curls @ axes), pose_indices))
