"""Tests of each metric against values computed by hand from its published definition."""

from dataclasses import replace

import numpy as np
import pytest

from motion_judge.scoring.metrics import (
    compute_gmd_skate_ratio,
    compute_kimodo_skate_ratio,
    compute_mann_foot_skate,
    compute_pfc_score,
)
from tests.support.edits import make_idle, score_clip, select_frames, translate_root


def create_toe_positions(step, height, frames=21):
    """Return toe positions in which the left moves `step` per frame at `height`, and the right is static."""
    points = np.zeros((frames, 2, 3))
    points[:, 0] = np.arange(frames)[:, None] * [step, 0, 0] + [0, height, 0]
    return points


def test_mann_weights_displacement_by_height():
    assert [compute_mann_foot_skate(create_toe_positions(0.02, h)) for h in (0, 0.0125, 0.03)] == pytest.approx(
        [1, 2 - 2**0.5, 0]
    )


def test_gmd_counts_frames_over_half_a_metre_a_second():
    assert [
        compute_gmd_skate_ratio(create_toe_positions(0.03, 0.01)),
        compute_gmd_skate_ratio(create_toe_positions(0.02, 0.01)),
        compute_gmd_skate_ratio(create_toe_positions(0.03, 0.06)),
    ] == [1, 0, 0]


def test_kimodo_counts_toe_frames_near_the_floor():
    assert [
        compute_kimodo_skate_ratio(create_toe_positions(0.01, 0.01)),
        compute_kimodo_skate_ratio(create_toe_positions(0.005, 0.01)),
        compute_kimodo_skate_ratio(create_toe_positions(0.01, 0.06)),
    ] == [0.5, 0, 0]


def test_pfc_needs_an_accelerating_body_and_two_moving_feet():
    frames = np.arange(21)[:, None]
    both = np.stack([frames * [0.01, 0, 0], frames * [0.02, 0, 0]], axis=1)
    assert compute_pfc_score(frames**2 * [0.001, 0, 0], both, 2 * both) == pytest.approx(0.01 * 0.02 * 1e4)
    assert compute_pfc_score(frames**2 * [0, -0.001, 0], both, both) == 0
    assert (
        compute_pfc_score(frames**2 * [0.001, 0, 0], create_toe_positions(0.01, 0), create_toe_positions(0.01, 0)) == 0
    )


def test_acceleration_and_jerk_are_in_metres_and_seconds():
    seconds = np.arange(31)[:, None] / 30
    clip = replace(translate_root(select_frames(make_idle(), np.zeros(31, int)), seconds**3 * [100, 0, 0]), up_axis="y")
    metrics = score_clip(clip).metrics
    assert (metrics["acceleration"], metrics["jerk"]) == pytest.approx((3, 6), rel=0.01)
