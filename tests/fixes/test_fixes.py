"""Tests of each fix on the demo walk with an injected fault, compared with the clean walk."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.ndimage import binary_erosion

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.editing.correction import compute_correction
from motion_judge.editing.editable_rig import create_editable_rig
from motion_judge.fixes import foot_lock
from motion_judge.fixes.dejitter import remove_jitter
from motion_judge.fixes.foot_lock import lock_feet
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.fixes.registry import FIX_REGISTRY
from motion_judge.fixes.request import FixRequest
from motion_judge.fixes.target import FixTarget
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.motion.procedural_walk import SLIDE_SECONDS, create_demo_clip
from motion_judge.schema.config import Config
from tests.support.corrections import get_contact_intervals
from tests.support.edits import (
    get_check_names,
    make_envelope,
    make_idle,
    make_walk,
    quats_to_scipy,
    randomize_rest_pose,
    rotate_bone,
    scale_clip,
    score_clip,
    select_frames,
    translate_root,
)

WALK = make_walk(4)
FRAMES = np.arange(len(WALK))


def run_fix(clip, config=None, **request):
    return fix_clip(clip, Config.model_validate(config or {}), FixRequest(**request), device="cpu")


def get_joint_positions(clip, *names):
    return clip.get_world_transforms([clip.skeleton.names.index(name) for name in names] or None)[1]


def compute_angle_differences(clip, other_clip):
    """Return the (frames, bones) angles, in degrees, between the local rotations of two clips."""
    deltas = quats_to_scipy(clip.rotations.reshape(-1, 4)).inv() * quats_to_scipy(other_clip.rotations.reshape(-1, 4))
    return np.degrees(deltas.magnitude()).reshape(len(clip), -1)


def measure_toe_slide(clip, clean=WALK):
    """Return the distance, in centimetres, that the toes travel while they are at rest in `clean`."""
    steps = [
        np.linalg.norm(np.diff(get_joint_positions(version, "LeftToeBase", "RightToeBase"), axis=0), axis=2)
        for version in (clean, clip)
    ]
    return steps[1][steps[0] < 0.05].sum()


def measure_knee_angles(clip):
    hip, knee, ankle = get_joint_positions(clip, "LeftUpLeg", "LeftLeg", "LeftFoot").swapaxes(0, 1)
    thigh, shin = knee - hip, ankle - knee
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(thigh, shin), axis=1), (thigh * shin).sum(axis=1)))


def create_skating_clip(clip=WALK):
    return translate_root(clip, np.cumsum(make_envelope(clip, 35, 80))[:, None] * [1.0, 0, 0.6])


def inject_pop(clip=WALK, frame=60, bone="LeftForeArm"):
    return rotate_bone(clip, bone, (frame == FRAMES)[:, None] * [0, 35, 10])


def test_clean_clip_is_returned_unchanged():
    fixed = run_fix(WALK)
    assert (fixed.clip, fixed.correction, fixed.messages) == (WALK, None, ["There is nothing to fix."])


@pytest.mark.parametrize(
    "rig", [lambda clip: clip, lambda clip: scale_clip(randomize_rest_pose(clip), 0.01)], ids=["plain", "odd"]
)
def test_foot_lock_removes_slide_without_knee_pop_or_bone_stretch(rig):
    corrupted, fixed = create_skating_clip(), run_fix(rig(create_skating_clip()))
    unit = np.abs(fixed.clip.positions[0, 0, 1] / WALK.positions[0, 0, 1])
    clip = scale_clip(fixed.clip, 1 / unit)
    assert "foot_skate" in get_check_names(fixed.before) and not get_check_names(fixed.after)
    assert measure_toe_slide(corrupted) > 30 and measure_toe_slide(clip) < 0.1 * measure_toe_slide(corrupted)
    assert (
        np.abs(np.diff(measure_knee_angles(clip), 2)).max() < 1.3 * np.abs(np.diff(measure_knee_angles(WALK), 2)).max()
    )
    np.testing.assert_array_equal(fixed.clip.positions[:, 1:], rig(corrupted).positions[:, 1:])


def test_foot_lock_holds_the_grounded_frames_that_the_estimated_contact_lacks(monkeypatch):
    clip = create_skating_clip()
    (analysis,) = analyze_clips([clip], Config())
    foot_mask = binary_erosion(estimate_contacts(analysis).foot_mask, np.ones((5, 1)))
    contacts = {"LeftFoot": list(find_runs(foot_mask[:, 0])), "RightFoot": list(find_runs(foot_mask[:, 1]))}
    (corrected,) = analyze_clips([clip], Config(contacts=contacts))
    monkeypatch.setattr(foot_lock, "estimate_contacts", lambda _: estimate_contacts(corrected))
    rig, target = create_editable_rig(analysis), FixTarget(Interval(0, len(clip) - 1), (0,))
    extended, exact = (
        measure_toe_slide(compute_correction(variant, rig, lock_feet(variant, rig, [target])).apply_to_clip(clip))
        for variant in (analysis, corrected)
    )
    assert extended < 0.1 * measure_toe_slide(clip) < exact


def test_one_sliding_step_changes_only_the_legs_and_hips_around_it():
    clip = create_demo_clip()
    fixed = run_fix(clip)
    assert fixed.after.passed and fixed.after.score > fixed.before.score + 20
    changed = compute_angle_differences(clip, fixed.clip) > 0
    assert {clip.skeleton.names[bone] for bone in np.flatnonzero(changed.any(axis=0))} <= {
        side + part for side in ("Left", "Right") for part in ("UpLeg", "Leg", "Foot")
    }
    seconds = np.flatnonzero(changed.any(axis=1)) / clip.fps
    assert SLIDE_SECONDS[0] - 2 < seconds[0] and seconds[-1] < SLIDE_SECONDS[1] + 2
    np.testing.assert_allclose(
        get_joint_positions(fixed.correction.apply_to_clip(clip)), get_joint_positions(fixed.clip), atol=0.01
    )


def test_detected_contacts_match_toe_rest_and_overrides_replace_them():
    clip = create_demo_clip()
    contacts = get_contact_intervals(clip)
    clean_clip = create_demo_clip(slide=False)
    is_at_rest = np.linalg.norm(np.diff(get_joint_positions(clean_clip, "LeftToeBase")[:, 0], axis=0), axis=1) < 0.05
    contact_mask = np.zeros(len(clip), bool)
    for first, last in get_contact_intervals(clean_clip)["LeftFoot"]:
        contact_mask[first : last + 1] = True
    assert contact_mask[:-1][is_at_rest].mean() > 0.95 and contact_mask.mean() < 0.75
    assert measure_toe_slide(
        run_fix(replace(clip, overrides={"contacts": contacts})).clip, clean_clip
    ) < 0.3 * measure_toe_slide(clip, clean_clip)
    assert measure_toe_slide(
        run_fix(replace(clip, overrides={"contacts": {"LeftFoot": [], "RightFoot": []}})).clip, clean_clip
    ) > 0.8 * measure_toe_slide(clip, clean_clip)


@pytest.mark.parametrize(("height", "check"), [(-10, "ground_penetration"), (18, "floating")])
def test_grounding_removes_vertical_offset(height, check):
    fixed = run_fix(translate_root(WALK, make_envelope(WALK, 35, 80)[:, None] * [0, height, 0]))
    assert check in get_check_names(fixed.before) and not get_check_names(fixed.after)
    assert np.abs(get_joint_positions(fixed.clip) - get_joint_positions(WALK))[..., 1].max() < 3


def test_despike_changes_only_affected_joint_and_frames():
    fixed = run_fix(corrupted := inject_pop())
    assert get_check_names(fixed.before) == ["pop"] and not get_check_names(fixed.after)
    assert compute_angle_differences(fixed.clip, WALK).max() < 1
    frames, bones = np.nonzero((fixed.clip.rotations != corrupted.rotations).any(axis=2))
    assert set(frames) <= {59, 60, 61} and {WALK.skeleton.names[bone] for bone in bones} == {"LeftForeArm"}


def test_despike_removes_a_spike_from_the_joint_that_counters_it_and_keeps_fast_motion_elsewhere():
    stroke = np.interp(FRAMES, [59, 60, 61], [0, 9, 18])[:, None] * [0, 0, 1]
    clean = rotate_bone(WALK, "RightToeBase", stroke)
    corrupted = rotate_bone(inject_pop(clean), "LeftHand", (FRAMES == 60)[:, None] * [0, -5, 0])
    assert compute_angle_differences(run_fix(corrupted, checks=["pop"]).clip, clean).max() < 1


def test_pop_that_is_an_effect_of_a_remaining_wrong_pose_is_removed():
    twisted = rotate_bone(WALK, "LeftHand", make_envelope(WALK, 35, 80)[:, None] * [170, 0, 0])
    fixed = run_fix(inject_pop(twisted), checks=["pop"])
    assert get_check_names(fixed.before) == ["joint_limit"]
    assert compute_angle_differences(fixed.clip, twisted).max() < 1


def test_dejitter_keeps_a_sharp_accent():
    accent = np.interp(FRAMES, [56, 60, 66], [0, 40, 0])[:, None] * [0, -1, 0]
    clean = rotate_bone(WALK, "LeftForeArm", accent)
    noise = np.random.default_rng(0).normal(0, 2, (len(WALK), 3)) * make_envelope(WALK, 30, 95)[:, None]
    corrupted = rotate_bone(clean, "LeftForeArm", noise)
    fixed = run_fix(corrupted, checks=["jitter"])
    remaining, added = (compute_angle_differences(version, clean).max(axis=1) for version in (fixed.clip, corrupted))
    assert "jitter" in get_check_names(fixed.before) and "jitter" not in get_check_names(fixed.after)
    assert remaining.mean() < 0.7 * added.mean() and remaining[60] < 6


def test_freeze_is_filled_with_missing_step():
    corrupted = select_frames(WALK, np.where((FRAMES > 50) & (FRAMES < 65), 50, FRAMES))
    fixed = run_fix(corrupted)
    assert "freeze" in get_check_names(fixed.before) and not get_check_names(fixed.after)
    assert (
        np.abs(get_joint_positions(corrupted) - get_joint_positions(WALK)).max() > 50
        and np.abs(get_joint_positions(fixed.clip) - get_joint_positions(WALK)).max() < 8
    )


def test_pause_is_removed_by_retiming():
    fixed = run_fix(select_frames(WALK, np.r_[:50, [50] * 9, 50:110]))
    assert "freeze" in get_check_names(fixed.before) and "freeze" not in get_check_names(fixed.after)
    assert np.linalg.norm(np.diff(get_joint_positions(fixed.clip, "Hips")[:, 0], axis=0), axis=1).min() > 1


def test_untwist_resolves_joint_limit_violation():
    fixed = run_fix(rotate_bone(WALK, "LeftHand", make_envelope(WALK, 35, 80)[:, None] * [170, 0, 0]))
    assert get_check_names(fixed.before) == ["joint_limit"] and not get_check_names(fixed.after)
    assert compute_angle_differences(fixed.clip, WALK).max() < 20


def test_close_loop_preserves_first_frame():
    loop = select_frames(make_idle(), np.arange(58))
    loop = rotate_bone(loop, "LeftForeArm", np.linspace(0, 1, len(loop))[:, None] * [0, -35, 0])
    fixed = run_fix(loop, {"loop": True})
    assert get_check_names(fixed.before) == ["loop_seam"] and not get_check_names(fixed.after)
    assert compute_angle_differences(select_frames(fixed.clip, [0]), select_frames(fixed.clip, [-1])).max() < 1.5
    np.testing.assert_array_equal(fixed.clip.rotations[:30], loop.rotations[:30])


def test_request_selects_finding_frame_range_or_check():
    corrupted = inject_pop(inject_pop(frame=30), 90, "RightForeArm")
    early = min(score_clip(corrupted).findings, key=lambda finding: finding.start)
    for request, remaining in (
        ({"finding": early}, [90]),
        ({"frames": (80, 100)}, [30]),
        ({"checks": ["freeze"]}, [30, 90]),
    ):
        assert (
            np.flatnonzero(compute_angle_differences(run_fix(corrupted, **request).clip, WALK).max(axis=1) > 5).tolist()
            == remaining
        )
    with pytest.raises(ValidationError, match="'over_smoothing' has no fix"):
        FixRequest(checks=["over_smoothing"])


def test_forced_fix_runs_below_warning_threshold():
    corrupted = translate_root(WALK, np.cumsum(make_envelope(WALK, 35, 80))[:, None] * [0.12, 0, 0])
    assert run_fix(corrupted).correction is None
    assert measure_toe_slide(run_fix(corrupted, checks=["foot_skate"], force=True).clip) < 0.5 * measure_toe_slide(
        corrupted
    )


def test_regressing_fix_is_discarded_with_message(monkeypatch):
    def apply_harmful_fix(analysis, editable_rig, targets):
        editable_rig = remove_jitter(analysis, editable_rig, targets)
        editable_rig.positions[30:90, 0, 1] -= 0.3
        return editable_rig

    for check, entry in list(FIX_REGISTRY.items()):
        monkeypatch.setitem(FIX_REGISTRY, check, entry._replace(function=apply_harmful_fix))
    fixed = run_fix(corrupted := inject_pop())
    assert fixed.clip is corrupted and fixed.correction is None and fixed.after == fixed.before
    assert "Despike made the clip worse" in fixed.messages[0]


def test_stepped_clip_keeps_its_holds():
    fixed = run_fix(select_frames(WALK, FRAMES // 2 * 2), checks=["jitter"], force=True)
    assert fixed.correction is None and "stepped" in fixed.messages[0]


def test_spine_that_is_sibling_of_hips_stays_attached():
    """In MakeHuman rigs, only the common parent of spine and hips has position channels."""
    skeleton, clip = WALK.skeleton, create_skating_clip()
    parents = (
        -1,
        0,
        *(
            0 if name == "Spine" else parent + 1
            for name, parent in zip(skeleton.names[1:], skeleton.parents[1:], strict=True)
        ),
    )

    def add_common_root(values, hips):
        return np.insert(values, 1, hips, axis=-2)

    skeleton = replace(
        skeleton,
        names=("Root", *skeleton.names),
        parents=parents,
        rest_rotations=add_common_root(skeleton.rest_rotations, [1, 0, 0, 0]),
        rest_positions=add_common_root(skeleton.rest_positions, 0),
        tip_offsets=add_common_root(skeleton.tip_offsets, 0),
    )
    clip = replace(
        clip,
        skeleton=skeleton,
        rotations=add_common_root(clip.rotations, [1, 0, 0, 0]),
        positions=add_common_root(clip.positions, 0),
    )
    fixed = run_fix(clip)
    assert fixed.before.rig["hips"] == "Hips" and measure_toe_slide(fixed.clip) < 0.1 * measure_toe_slide(clip)
    np.testing.assert_array_equal(fixed.clip.positions[:, 1:], clip.positions[:, 1:])


def test_pop_is_fixed_despite_larger_fault_on_another_limb():
    twisted = rotate_bone(WALK, "Head", make_envelope(WALK, 40, 100)[:, None] * [0, 170, 0])
    clip = rotate_bone(twisted, "LeftUpLeg", np.outer(np.arange(len(WALK)) == 70, [25, 0, 0]))
    fixed = run_fix(clip, checks=["pop"])
    assert np.abs(get_joint_positions(fixed.clip, "LeftFoot") - get_joint_positions(WALK, "LeftFoot")).max() < 3


def test_dejitter_of_the_hips_keeps_feet_planted():
    noise = np.random.default_rng(0).normal(0, 1.5, (len(WALK), 3)) * make_envelope(WALK, 20, 100)[:, None]
    corrupted = rotate_bone(WALK, "Hips", noise)
    fixed = run_fix(corrupted, checks=["jitter"])
    assert measure_toe_slide(fixed.clip) < 0.1 * measure_toe_slide(corrupted)


def test_lock_is_judged_by_the_corrected_contacts():
    clip, toe = create_demo_clip(), WALK.skeleton.names.index("LeftToeBase")
    toes = run_fix(replace(clip, overrides={"contacts": {"LeftFoot": [(99, 108)]}})).clip.get_world_transforms()[1][
        :, toe
    ]
    assert np.linalg.norm(toes[108] - toes[99]) < 2 < np.linalg.norm(toes[99] - toes[94])
