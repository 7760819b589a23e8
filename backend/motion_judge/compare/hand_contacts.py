"""Finds the source's hand contacts, and measures how far the target's hands are from holding them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.compare.aligned_pair import AlignedPair
from motion_judge.compare.floor_alignment import estimate_floor_heights
from motion_judge.compare.segments import compute_angle_degrees
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import differentiate
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.joint_frames import UP
from motion_judge.rig.roles import SIDES

HAND_ROLES = ("left_hand", "right_hand")
MAX_TOUCH_DISTANCE = 0.16  # body sizes between the wrists of hands that touch
MAX_GRIP_DISTANCE = 0.33  # body sizes between the wrists of hands on one handle
MIN_GRIP_S = 0.8  # hands that pass each other are near for less time
MAX_RELATIVE_SPEED = 0.25  # body sizes/s between a hand and what it holds or rests on
MIN_REST_S = 0.3  # a hand that brushes the body or the floor is near it for less time
MAX_FLOOR_DISTANCE = 0.1  # body sizes from the floor up to the wrist of a hand that lies on it
MAX_GAP_S = 0.1  # contacts closer in time are one contact
SPEED_RADIUS_S = 0.1  # averages out capture noise
MIN_RAISED_ARM_ANGLE = 30.0  # degrees from straight down; a hanging hand is near the thigh without resting on it
# (start role, end role, body sizes from that axis to the wrist of a hand that lies on the skin)
BODY_SEGMENTS = (
    ("head", "head", 0.22),
    ("hips", "chest", 0.22),
    *((f"{side}_upper_leg", f"{side}_lower_leg", 0.16) for side in SIDES),
)

ContactKind = Literal["touch", "grip", "body", "floor"]


@dataclass(frozen=True, eq=False)
class HandContact:
    """One contact of the source. Lengths are in the target's body sizes."""

    kind: ContactKind
    hands: tuple[str, ...]  # roles
    partner: str | None  # the role that a hand rests on
    interval: Interval  # of the pair's shared samples
    gap: float  # how much further the target's wrist is from its partner; negative if it is nearer
    offsets: FloatArray  # (interval samples, hands, 3) translations of the wrists that restore the source's distance


def find_hand_contacts(pair: AlignedPair) -> list[HandContact]:
    """Return the source's contacts of hand to hand, hand to body and hand to floor."""
    if not pair.has_shared_roles(*HAND_ROLES):
        return []
    return [*_find_mutual_contacts(pair), *_find_body_contacts(pair), *_find_floor_contacts(pair)]


def _find_mutual_contacts(pair: AlignedPair) -> Iterator[HandContact]:
    source_vectors, target_vectors = (
        motion.get_position(HAND_ROLES[0]) - motion.get_position(HAND_ROLES[1])
        for motion in (pair.source_motion, pair.target_motion)
    )
    source_vectors = source_vectors / np.float32(pair.scale)  # a hand's size follows the body's, not the legs'
    source_distances, target_distances = rot.compute_norm(source_vectors), rot.compute_norm(target_vectors)
    offsets = (source_vectors - target_vectors)[:, None] * np.float32([[0.5], [-0.5]])
    is_touching = source_distances < MAX_TOUCH_DISTANCE
    is_steady = np.abs(_differentiate(pair, source_distances)) < MAX_RELATIVE_SPEED
    for interval in _find_intervals(pair, (source_distances < MAX_GRIP_DISTANCE) & is_steady, MIN_GRIP_S):
        gap = float(np.median((target_distances - source_distances)[interval.indices]))
        kind: ContactKind = "touch" if is_touching[interval.indices].all() else "grip"
        is_touching[interval.indices] = False
        yield HandContact(kind, HAND_ROLES, None, interval, gap, offsets[interval.indices])
    for interval in _find_intervals(pair, is_touching, 0):
        gap = float(target_distances[interval.indices].min() - source_distances[interval.indices].min())
        yield HandContact("touch", HAND_ROLES, None, interval, gap, offsets[interval.indices])


def _find_body_contacts(pair: AlignedPair) -> Iterator[HandContact]:
    source = pair.source_motion
    for side, hand in zip(SIDES, HAND_ROLES, strict=True):
        forearms = source.get_position(hand) - source.get_position(f"{side}_lower_arm")
        is_free = compute_angle_degrees(forearms, -UP) > MIN_RAISED_ARM_ANGLE
        for start, end, max_distance in BODY_SEGMENTS:
            if not pair.has_shared_roles(start, end):
                continue
            source_vectors = _compute_vectors_from_segment(source, hand, start, end) / np.float32(pair.scale)
            target_vectors = _compute_vectors_from_segment(pair.target_motion, hand, start, end)
            source_distances, target_distances = rot.compute_norm(source_vectors), rot.compute_norm(target_vectors)
            local_positions = rot.rotate_vectors(
                rot.invert_quats(source.get_rotation(start)), source.get_position(hand) - source.get_position(start)
            )
            is_at_rest = rot.compute_norm(_differentiate(pair, local_positions)) < MAX_RELATIVE_SPEED * pair.scale
            gaps = target_distances - source_distances
            offsets = -(rot.normalize_vectors(target_vectors) * gaps[:, None])[:, None]
            for interval in _find_intervals(pair, is_free & is_at_rest & (source_distances < max_distance), MIN_REST_S):
                is_free[interval.indices] = False
                gap = float(np.median(gaps[interval.indices]))
                yield HandContact("body", (hand,), start, interval, gap, offsets[interval.indices])


def _find_floor_contacts(pair: AlignedPair) -> Iterator[HandContact]:
    if not (pair.source.contacts and pair.target.contacts) or pair.source.ground_skip_reason:
        return
    source_floor, target_floor = estimate_floor_heights(pair)
    for hand in HAND_ROLES:
        positions = pair.source_motion.get_position(hand) / np.float32(pair.scale)
        source_heights = pair.resample_to_target(_measure_heights(pair.source, hand, source_floor))
        gaps = _measure_heights(pair.target, hand, target_floor)[pair.shared_interval.indices] - source_heights
        is_at_rest = rot.compute_norm(_differentiate(pair, positions)) < MAX_RELATIVE_SPEED
        for interval in _find_intervals(pair, is_at_rest & (np.abs(source_heights) < MAX_FLOOR_DISTANCE), MIN_REST_S):
            offsets = -gaps[interval.indices, None, None] * UP
            yield HandContact("floor", (hand,), None, interval, float(np.median(gaps[interval.indices])), offsets)


def _measure_heights(analysis: ClipAnalysis, role: str, floor_height: float) -> FloatArray:
    """Return the (samples,) heights of `role` above the scene's ground, or without one above `floor_height`."""
    positions = analysis.joint_motion.positions[:, analysis.joint_motion.get_joint_index(role)]
    if analysis.ground:
        return (
            analysis.ground.measure_points(positions[:, None]).clearances[:, 0] + analysis.ground.level - floor_height
        )
    return positions[:, 1] - floor_height


def _compute_vectors_from_segment(motion: CanonicalMotion, role: str, start: str, end: str) -> FloatArray:
    """Return the (samples, 3) vectors to `role` from the nearest point between the joints `start` and `end`."""
    axis, vectors = (motion.get_position(other) - motion.get_position(start) for other in (end, role))
    fractions = np.clip(rot.dot(vectors, axis) / np.maximum(rot.dot(axis, axis), 1e-12), 0, 1)
    result: FloatArray = vectors - axis * fractions[:, None]
    return result


def _differentiate(pair: AlignedPair, values: FloatArray) -> FloatArray:
    return differentiate(values, pair.target_motion.fps, pair.target.joint_motion.count_samples(SPEED_RADIUS_S))


def _find_intervals(pair: AlignedPair, mask: BoolArray, min_duration_s: float) -> list[Interval]:
    count_samples = pair.target.joint_motion.count_samples
    return list(find_runs(mask, min_length=count_samples(min_duration_s), max_gap=count_samples(MAX_GAP_S)))
