"""Detects a root path that differs from the source's, measured in leg lengths."""

from collections.abc import Iterator

import numpy as np

from motion_judge.checks.context import Thresholds
from motion_judge.compare.aligned_pair import AlignedPair, Difference, project_to_ground_plane
from motion_judge.compare.segments import compute_leg_length, compute_midpoint
from motion_judge.motion.filters import differentiate
from motion_judge.rig.canonical_motion import CanonicalMotion

THRESHOLDS = Thresholds(7, 11)  # percent of the source's travel; less is explained by different proportions
DISPLACEMENT_WINDOW_S = 1.0  # displacements over this time are insensitive to sway
# leg lengths: rotation in place moves the hips of two rigs this differently
MIN_DISPLACEMENT, MIN_PATH_DEVIATION = 0.25, 0.15
ERROR_HIP_HEIGHT_RANGE = 0.06  # body sizes of vertical hip motion whose loss is an error: 5 cm on an adult
UNIT_RATIOS = (10, 39.37, 100, 1000)  # 2.54 is omitted, since two characters may differ that much in size
MAX_SIMILARITY_RESIDUAL = 0.5  # of the error; if a rotation and a scale leave less, they are the cause
MAX_STATIC_RATIO = 0.25  # target motion over source motion; less means that the channel was dropped
MIN_HEADING_ERROR = 10  # degrees: separates wrong axes from a wrong scale
STATIC_HEIGHT_RANGE = 1e-3  # body sizes: a smaller range is a constant height
MAX_COMPENSATED_SLIP_RATIO = 0.5  # fraction of the root's deviation that reaches the feet: 0 with IK, and 1 without
MIN_PATH_CORRELATION = 0.9  # paths with a higher correlation have the same shape
UNIT_LOG_TOLERANCE = 0.3  # natural log of the scale; allows for different character sizes


def detect_travel_mismatch(pair: AlignedPair) -> Iterator[Difference]:
    """Yield the difference in the horizontal root path or, if there is none, in the hip height."""
    yield from list(_detect_horizontal_mismatch(pair)) or _detect_vertical_mismatch(pair)


def _detect_vertical_mismatch(pair: AlignedPair) -> Iterator[Difference]:
    """Yield a difference if the target's hips lack the source's vertical motion, as in an in-place clip."""
    if has_static_hip_height(pair):
        height_range = _measure_hip_height_range(pair.source_motion)
        distance_cm = height_range * pair.target.joint_motion.body_size_cm
        message = f"The hips stay at one height where the source's rise and fall by {distance_cm:.0f} cm"
        detection = pair.create_detection(
            None, ["hips"], THRESHOLDS.error * height_range / ERROR_HIP_HEIGHT_RANGE, distance_cm, "cm", message
        )
        yield Difference("travel_mismatch", detection, "hips_dropped")


def _detect_horizontal_mismatch(pair: AlignedPair) -> Iterator[Difference]:
    """Yield the difference between the horizontal root paths, classified by cause."""
    window_length = min(round(DISPLACEMENT_WINDOW_S * pair.target_motion.fps), len(pair.target_motion) // 2)
    if not window_length:
        return
    leg_length = compute_leg_length(pair.target_motion)
    # A retarget transfers the path of either the hip bone or the midpoint of the thighs.
    roots = [[canonical.get_position("hips") for canonical in (pair.source_motion, pair.target_motion)]]
    if pair.has_shared_roles("left_upper_leg", "right_upper_leg"):
        roots.append(
            [compute_midpoint(canonical, "upper_leg") for canonical in (pair.source_motion, pair.target_motion)]
        )
    candidate_paths = [project_to_ground_plane(np.stack(candidate)) / leg_length for candidate in roots]
    paths = min(candidate_paths, key=lambda candidate: np.std(candidate[1] - candidate[0]))
    source_steps, target_steps = paths[:, window_length:] - paths[:, :-window_length]
    magnitude = 100 * _compute_rms(target_steps - source_steps) / max(_compute_rms(source_steps), MIN_DISPLACEMENT)
    path_offsets = paths[1] - paths[0]
    if np.abs(path_offsets - path_offsets[0]).max() < MIN_PATH_DEVIATION or _is_compensated_by_legs(
        pair, path_offsets * leg_length
    ):
        return
    fit = np.vdot(source_steps, target_steps) / max(np.vdot(source_steps, source_steps).real, 1e-12)
    ratio, heading_degrees = float(np.abs(fit)), float(np.degrees(np.angle(fit)))
    is_similarity = _compute_rms(target_steps - fit * source_steps) < MAX_SIMILARITY_RESIDUAL * _compute_rms(
        target_steps - source_steps
    )
    value, unit = 100 * ratio, "%"
    if unit_ratios := list(filter(None, map(_detect_unit_ratio, candidate_paths))):
        value, cause = 100 * unit_ratios[0], "units"
        message = f"For the length of its legs, it travels {unit_ratios[0]:.3g} times as far as the source"
    elif _compute_rms(target_steps) < MAX_STATIC_RATIO * _compute_rms(source_steps):
        message = (
            f"It stays in place where the source travels {_measure_travel_metres(pair, paths[0] * leg_length):.1f} m"
        )
        cause = "hips_dropped" if has_static_hip_height(pair) else "root_dropped"
        if pair.target.settings.treadmill_speed is not None:  # the settings declare an in-place clip
            return
    elif is_similarity and abs(heading_degrees) > MIN_HEADING_ERROR:
        side = "left" if heading_degrees > 0 else "right"
        message = f"It travels {abs(heading_degrees):.0f}° to the {side} of where the source does"
        value, unit, cause = abs(heading_degrees), "deg", "root_axes"
    elif is_similarity:
        message = f"For the length of its legs, it travels {ratio:.0%} as far as the source"
        cause = "root_scale"
    else:
        value, unit = (
            float(np.abs(path_offsets - path_offsets[0]).max()) * leg_length * pair.target.joint_motion.body_size_cm,
            "cm",
        )
        message, cause = f"Its path strays up to {value:.0f} cm from the source's", "root_path"
    yield Difference("travel_mismatch", pair.create_detection(None, ["hips"], magnitude, value, unit, message), cause)


def has_static_hip_height(pair: AlignedPair) -> bool:
    """Return whether the target's hips keep a constant height while the source's do not."""
    source_range, target_range = (
        _measure_hip_height_range(pair.source_motion),
        _measure_hip_height_range(pair.target_motion),
    )
    return target_range < MAX_STATIC_RATIO * source_range or target_range < STATIC_HEIGHT_RANGE < source_range


def _measure_hip_height_range(canonical: CanonicalMotion) -> float:
    return float(
        min(np.ptp(canonical.get_position("hips")[:, 1]), np.ptp(compute_midpoint(canonical, "upper_leg")[:, 1]))
    )


def _is_compensated_by_legs(pair: AlignedPair, path_offsets: np.ndarray) -> bool:
    """Return whether feet in contact stay fixed despite the root's `path_offsets`, as they do with IK."""
    target_feet, source_feet = (
        np.stack([canonical.get_position("left_foot"), canonical.get_position("right_foot")], 1)
        for canonical in (pair.target_motion, pair.source_motion)
    )
    stride = pair.target.joint_motion.difference_stride
    slips = differentiate(project_to_ground_plane(target_feet - source_feet), pair.target_motion.fps, stride)[
        pair.contact_mask
    ]
    root_deviations = np.repeat(differentiate(path_offsets, pair.target_motion.fps, stride)[:, None], 2, axis=1)[
        pair.contact_mask
    ]
    # The samples vote, since a few at which IK cannot reach would dominate a mean. The slide check reports those.
    weights = np.abs(root_deviations)
    is_compensated = (slips * root_deviations.conj()).real < MAX_COMPENSATED_SLIP_RATIO * weights**2
    if weights[is_compensated].sum() > weights.sum() / 2:
        return True
    if not (pair.target.contacts and pair.contact_mask.any()):
        return False
    # IK may also plant feet that slide in the source, which changes the path by as much.
    source_speeds, target_speeds = (
        np.abs(project_to_ground_plane(velocities[pair.contact_mask])) for velocities in pair.foot_velocities
    )
    return bool(target_speeds.mean() <= source_speeds.mean())


def _detect_unit_ratio(paths: np.ndarray) -> float | None:
    """Return the scale between the two `paths` if they have the same shape and it is near one of `UNIT_RATIOS`."""
    source_path, target_path = paths - paths.mean(axis=1, keepdims=True)
    if (
        not np.vdot(source_path, target_path).real
        > MIN_PATH_CORRELATION * np.linalg.norm(source_path) * np.linalg.norm(target_path)
        > 0
    ):
        return None
    ratio = _compute_rms(target_path) / _compute_rms(source_path)
    return ratio if np.abs(abs(np.log(ratio)) - np.log(UNIT_RATIOS)).min() < UNIT_LOG_TOLERANCE else None


def _measure_travel_metres(pair: AlignedPair, path: np.ndarray) -> float:
    return float(np.abs(path - path[0]).max()) * pair.target.joint_motion.body_size_cm / 100


def _compute_rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.abs(values) ** 2)))
