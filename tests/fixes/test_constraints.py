"""Tests of the range bound, the pins, the strength and the settings of a fix."""

import re

import numpy as np
import pytest
from pydantic import ValidationError

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.cli import main
from motion_judge.editing.correction import compute_correction
from motion_judge.editing.editable_rig import create_editable_rig
from motion_judge.editing.two_bone_ik import offset_hips_and_feet
from motion_judge.fixes.pipeline import fix_clips
from motion_judge.fixes.registry import FIX_REGISTRY
from motion_judge.fixes.request import FixRequest
from motion_judge.formats.bvh import read_bvh, write_bvh
from motion_judge.motion.intervals import Interval
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.schema.config import Config
from tests.fixes.test_fixes import (
    FRAMES,
    WALK,
    compute_angle_differences,
    create_skating_clip,
    get_joint_positions,
    inject_pop,
    measure_toe_slide,
    run_fix,
)
from tests.support.edits import make_envelope, make_idle, rotate_bone, score_clip, select_frames, translate_root

GAME = {"preset": "game"}


def measure_movement(clip, other_clip):
    """Return the (frames,) largest distance, in centimetres, between the same joint of two clips."""
    return np.linalg.norm(get_joint_positions(clip) - get_joint_positions(other_clip), axis=2).max(axis=1)


def translate_whole_clip(analysis, editable_rig, targets):
    editable_rig = editable_rig.copy()
    editable_rig.positions[:, 0, 0] += 0.005
    return editable_rig


@pytest.mark.parametrize("selection", ["finding", "frames"])
def test_foot_lock_stays_within_half_a_second_and_reports_the_changed_frames(selection):
    clip = create_demo_clip()
    finding = next(finding for finding in score_clip(clip).findings if finding.check == "foot_skate")
    fixed = run_fix(clip, **{selection: finding if selection == "finding" else (finding.start, finding.end)})
    changed = np.flatnonzero(measure_movement(clip, fixed.clip) > 0) + clip.first_frame
    assert finding.start - clip.fps / 2 < changed[0] and changed[-1] < finding.end + clip.fps / 2
    listed_frames = [int(number) for number in re.findall(r"\d+", fixed.messages[-1])]
    assert (listed_frames[0], listed_frames[-1]) == (changed[0], changed[-1])
    clean = create_demo_clip(slide=False)
    assert measure_toe_slide(fixed.clip, clean) < 0.4 * measure_toe_slide(clip, clean)


def test_fix_that_ignores_the_bounds_is_faded_out(monkeypatch):
    monkeypatch.setitem(FIX_REGISTRY, "jitter", FIX_REGISTRY["jitter"]._replace(function=translate_whole_clip))
    movement = measure_movement(WALK, run_fix(WALK, checks=["jitter"], force=True, frames=(50, 60)).clip)
    assert not movement[:36].any() and not movement[75:].any() and movement[55] > 0.3
    assert np.abs(np.diff(movement)).max() < 0.15 * movement[55]


def test_range_at_one_end_of_a_loop_keeps_the_loop_closed(monkeypatch):
    monkeypatch.setitem(FIX_REGISTRY, "jitter", FIX_REGISTRY["jitter"]._replace(function=translate_whole_clip))
    loop = select_frames(make_idle(), np.r_[:30, 30:-1:-1])
    fixed = run_fix(loop, {"loop": True}, checks=["jitter"], force=True, frames=(0, 20), pin_ends=False)
    movement = measure_movement(loop, fixed.clip)
    assert movement[15] > 0.3 and not movement[[0, -1]].any()


def test_game_clip_keeps_its_ends_and_root_motion_unless_they_are_unpinned():
    clip = translate_root(WALK, FRAMES[:, None] * [0, 0, 0.6])
    pinned, unpinned = (
        run_fix(clip, GAME, checks=["foot_skate"], force=True, pin_ends=pin, pin_hips=pin).clip for pin in (None, False)
    )
    assert not measure_movement(clip, pinned)[[0, -1]].any() and measure_movement(clip, unpinned)[-1] > 1
    path_changes = [np.abs(version.positions - clip.positions)[:, 0, ::2].max() for version in (pinned, unpinned)]
    assert path_changes[0] < 0.01 and path_changes[1] > 1
    assert measure_toe_slide(pinned) < 0.4 * measure_toe_slide(clip)


def test_foot_lock_between_pinned_ends_does_not_cancel_a_lunge():
    """The right foot steps 70 cm forward, and is dragged back along the floor."""
    idle = make_idle(2)
    frames = np.arange(len(idle))
    (analysis,) = analyze_clips([idle], Config())
    offsets = np.zeros((len(idle), 2, 3))
    offsets[:, 1, 2] = np.interp(frames, [8, 14, 24, 50], [0, 0.8, 0.8, 0])
    offsets[:, 1, 1] = np.interp(frames, [8, 11, 14], [0, 0.15, 0])
    rig = create_editable_rig(analysis)
    lunge = rig.copy()
    hip_offsets = offsets[:, 1] * [0, 0, 0.4] - [0, 0.15, 0]
    offset_hips_and_feet(analysis, lunge, Interval(0, len(idle) - 1), hip_offsets, offsets, np.ones((len(idle), 2)))
    clip = compute_correction(analysis, rig, lunge).apply_to_clip(idle)
    fixed = run_fix(clip, GAME, checks=["foot_skate"])
    assert measure_movement(clip, fixed.clip).max() < 5
    assert fixed.outcomes[0].status == "left" and "pinned" in fixed.messages[0]


def test_long_drift_is_removed_if_the_range_reaches_a_free_end():
    idle = make_idle(2)
    clip = translate_root(idle, np.interp(np.arange(len(idle)), [25, 55], [0, 45])[:, None] * [1, 0, 0])
    fixed = run_fix(clip, {"loop": False}, frames=(25, 55))
    assert measure_toe_slide(fixed.clip, idle) < 0.1 * measure_toe_slide(clip, idle)


def test_short_clip_with_sibling_clips_is_a_game_clip():
    clip, request = create_skating_clip(), FixRequest(checks=["foot_skate"], force=True, pin_hips=False)
    alone, in_pack = (fix_clips([clip] * clip_count, request=request, device="cpu")[0].clip for clip_count in (1, 2))
    assert measure_movement(clip, alone)[-1] > 1 and not measure_movement(clip, in_pack)[[0, -1]].any()


def test_fault_on_a_pinned_end_is_left_with_the_reason():
    clip = rotate_bone(WALK, "LeftHand", (make_envelope(WALK, 60, 200))[:, None] * [170, 0, 0])
    fixed = run_fix(clip, checks=["joint_limit"], pin_ends=True)
    assert fixed.correction is None and "pinned" in fixed.messages[0]
    assert run_fix(clip, checks=["joint_limit"]).correction


def test_constant_error_of_a_game_clip_is_fixed_unless_the_ends_are_pinned_explicitly():
    clip = rotate_bone(WALK, "Head", np.ones((len(WALK), 1)) * [0, 175, 0])
    fixed = run_fix(clip, GAME)
    assert compute_angle_differences(fixed.clip, WALK).max() < 10
    assert fixed.outcomes[0].status == "fixed" and "first and last pose" in fixed.messages[0]
    for options in ({"pin_ends": True}, {"frames": (0, 20)}):
        pinned = run_fix(clip, GAME, **options)
        assert pinned.correction is None and "--no-pin-ends" in pinned.messages[0]


def test_pin_options_of_the_command_line_reach_the_fix(tmp_path):
    write_bvh(create_skating_clip(), tmp_path / "walk.bvh")
    movements = {}
    for option in ("--pin-ends", "--no-pin-ends"):
        output = tmp_path / f"{option}.bvh"
        main(["fix", str(tmp_path / "walk.bvh"), "-o", str(output), "--only", "foot_skate", "--force", option])
        movements[option] = measure_movement(read_bvh(tmp_path / "walk.bvh"), read_bvh(output))
    assert movements["--pin-ends"][-1] == 0 < movements["--pin-ends"].max() and movements["--no-pin-ends"][-1] > 1


def test_strength_scales_the_correction_and_the_outcome():
    clip = create_skating_clip()
    full, partial, none = (run_fix(clip, strength=strength) for strength in (1, 0.25, 0))
    np.testing.assert_allclose(
        compute_angle_differences(clip, partial.clip), compute_angle_differences(clip, full.clip) / 4, atol=0.05
    )
    assert partial.before.score < partial.after.score < full.after.score and "was eased" in partial.messages[0]
    assert none.correction is None and none.clip is clip and "was left" in none.messages[0]
    with pytest.raises(ValidationError, match="strength"):
        FixRequest(strength=1.5)


def test_blend_duration_and_cutoff_replace_the_defaults():
    step = rotate_bone(inject_pop(), "LeftForeArm", (FRAMES > 60)[:, None] * [0, 35, 10])
    short, long = (run_fix(step, checks=["pop"], blend_s=blend_s).correction for blend_s in (0.2, 0.8))
    assert len(long.rows) > 2 * len(short.rows)
    noisy = rotate_bone(WALK, "LeftForeArm", np.random.default_rng(0).normal(0, 2, (len(WALK), 3)))
    low, high = (run_fix(noisy, checks=["jitter"], cutoff_hz=cutoff_hz).clip for cutoff_hz in (3, 7))
    assert compute_angle_differences(low, WALK).mean() < 0.9 * compute_angle_differences(high, WALK).mean()
