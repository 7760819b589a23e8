"""Faults of markerless capture: joints far out of range, and faults that hide other faults."""

import numpy as np
import pytest

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.editing.correction import compute_correction
from motion_judge.editing.editable_rig import create_editable_rig
from motion_judge.fixes.joint_clamp import JointEditor
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.fixes.regression import find_fix_regressions
from motion_judge.fixes.scored_clip import ScoredClip
from motion_judge.formats.registry import read_clips
from motion_judge.motion.intervals import Interval
from motion_judge.schema.config import Config
from motion_judge.schema.results import Finding
from tests.support.edits import (
    get_check_names,
    make_envelope,
    make_walk,
    quats_to_scipy,
    rotate_bone,
    scipy_to_quats,
    score_clip,
)

WALK = make_walk(4)
ENVELOPE = make_envelope(WALK, 40, 80)[:, None]


def get_world_positions(clip):
    return clip.get_world_transforms()[1]


def measure_error_degrees(clip, bone, frames=slice(None)):
    index = WALK.skeleton.names.index(bone)
    cosines = np.abs((clip.rotations[frames, index] * WALK.rotations[frames, index]).sum(axis=1))
    return np.degrees(2 * np.arccos(cosines.clip(max=1))).max()


@pytest.mark.parametrize(("bone", "degrees"), [("LeftHand", [0, 0, 150]), ("RightLeg", [0, 130, 0])])
def test_flipped_joint_is_interpolated_about_any_axis(bone, degrees):
    fixed = fix_clip(rotate_bone(WALK, bone, ENVELOPE * degrees), device="cpu")
    assert "joint_limit" in get_check_names(fixed.before) and not get_check_names(fixed.after)
    assert measure_error_degrees(fixed.clip, bone) < 20


@pytest.mark.parametrize(("side", "sign"), [("Left", 1), ("Right", -1)])
def test_knee_that_bends_sideways_under_a_twisted_thigh_is_realigned_without_moving_a_joint(side, sign):
    twisted = rotate_bone(WALK, f"{side}UpLeg", ENVELOPE * [0, 65 * sign, 0])
    thigh, shin = (WALK.skeleton.names.index(f"{side}{name}") for name in ("UpLeg", "Leg"))
    thigh_rotations = quats_to_scipy(twisted.get_world_transforms([thigh])[0][:, 0])
    twisted.rotations[:, shin] = scipy_to_quats(
        thigh_rotations.inv() * quats_to_scipy(WALK.get_world_transforms([shin])[0][:, 0])
    )
    (analysis,) = analyze_clips([twisted], Config())
    rig = create_editable_rig(analysis)
    editor = JointEditor(analysis, rig.copy(), rig)
    editor.clamp_joint(f"{side.lower()}_lower_leg", Interval(40, 80))
    fixed = compute_correction(analysis, rig, editor.editable_rig).apply_to_clip(twisted)
    assert measure_error_degrees(fixed, f"{side}UpLeg", slice(50, 70)) < 35
    assert np.abs(get_world_positions(fixed) - get_world_positions(WALK))[:, shin + 1].max() < 1


def test_new_finding_is_attributed_to_the_fix_of_its_own_limb():
    def create_finding(check, bone, start):
        return Finding(
            check=check, severity="error", start=start, end=start + 20, bones=[bone], value=1, unit="", message=bone
        )

    fixed = [create_finding("joint_limit", "LeftLeg", 40), create_finding("joint_limit", "RightHand", 70)]
    result = score_clip(WALK)
    before = result.model_copy(update={"findings": fixed, "heat": {lane: [1.0] * len(WALK) for lane in result.heat}})
    after = result.model_copy(update={"findings": [create_finding("pop", "RightArm", 42)]})
    (analysis,) = analyze_clips([WALK], Config())
    regressions = find_fix_regressions(ScoredClip(analysis, before), ScoredClip(analysis, after), fixed)
    reasons = [regression.reason for regression in regressions]
    assert reasons == [None, "made the clip worse (RightArm)"]


def test_noise_does_not_make_a_take_a_loop(data):
    assert score_clip(read_clips(data / "natural/uiprmd/kinect/m04_s08_e05.bvh")[0]).kind == "motion"


@pytest.mark.parametrize("name", ["m01_s01_e05", "m02_s01_e05", "m08_s08_e05"])
def test_kinect_take_passes_after_fix_with_its_joints_near_and_smoother(data, name):
    (clip,) = read_clips(data / f"natural/uiprmd/kinect/{name}.bvh")
    fixed = fix_clip(clip, device="cpu")
    assert not fixed.before.passed and fixed.after.passed
    before, after = get_world_positions(clip), get_world_positions(fixed.clip)
    assert np.linalg.norm(after - before, axis=2).mean() < 0.03 * np.ptp(before[0, :, 1])
    roughness_before, roughness_after = (
        np.linalg.norm(np.diff(path, 2, axis=0), axis=2).mean() for path in (before, after)
    )
    assert roughness_after < roughness_before
    hands = [clip.skeleton.names.index(f"{side}Hand") for side in ("Left", "Right")]
    assert np.linalg.norm(after - before, axis=2)[:, hands].mean() < 0.05 * np.ptp(before[0, :, 1])
