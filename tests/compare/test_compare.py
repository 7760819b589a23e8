"""Tests of retarget comparison, on copies of the demo walk with injected faults."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.compare.comparison import compare_clips
from motion_judge.formats.registry import read_clips
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.schema.config import Config
from tests.compare.retargets import (
    apply_a_pose_offset,
    get_checks_and_causes,
    lengthen_legs,
    mirror_clip,
    scale_bone_offsets,
)
from tests.support.edits import (
    make_envelope,
    make_idle,
    make_walk,
    randomize_rest_pose,
    rotate_bone,
    rotate_root,
    scale_clip,
    select_frames,
    translate_root,
)

WALK = make_walk()


@pytest.mark.parametrize(
    "target",
    [
        randomize_rest_pose(WALK),
        rotate_root(scale_clip(WALK, 0.01), Rotation.from_euler("yx", [140, 90], degrees=True)),
        replace(make_walk(fps=24), first_frame=101.0),
        select_frames(make_walk(fps=60), slice(12, None)),
        lengthen_legs(WALK),
        scale_bone_offsets(WALK, ("Hand", "ForeArm", "Spine1", "Spine2"), 1.25),
    ],
    ids=["rest pose and roll", "units, heading, up axis", "rate and frame numbers", "start", "legs", "arms and trunk"],
)
def test_valid_rig_differences_are_not_reported(target):
    result = compare_clips(WALK, target)
    assert (result.passed, get_checks_and_causes(result), result.comparison.speed) == (True, [], 1)


@pytest.mark.parametrize(
    ("target", "check", "cause", "value"),
    [
        (apply_a_pose_offset(WALK), "pose_mismatch", "a_pose", 44),
        (rotate_bone(WALK, "LeftForeArm", [0, -35, 0]), "pose_mismatch", "rest_pose", 35),
        (lengthen_legs(WALK, (1, 1.3, 1)), "travel_mismatch", "root_scale", 100 / 1.3),
        (lengthen_legs(WALK, (1, 1, 1)), "foot_skate", "root_scale", None),
        (translate_root(WALK, WALK.positions[0, 0] - WALK.positions[:, 0]), "travel_mismatch", "hips_dropped", None),
        (translate_root(WALK, -WALK.positions[:, 0] * [1, 0, 1]), "travel_mismatch", "root_dropped", None),
        (translate_root(WALK, WALK.positions[:, 0] * [99, 0, 99]), "travel_mismatch", "units", 10_000),
        (translate_root(WALK, [0, 15, 0]), "contact_lost", "hip_height", 15),
        (replace(WALK, fps=24.0), "timing_mismatch", "frame_rate", 80),
        (select_frames(WALK, slice(90)), "timing_mismatch", "frame_range", 2),
        (mirror_clip(WALK), "sides_swapped", "mirrored", None),
    ],
)
def test_faulty_retarget_fails_with_cause_and_value(target, check, cause, value):
    result = compare_clips(WALK, randomize_rest_pose(target))
    matches = [
        entry for entry in result.findings if (entry.check, entry.cause, entry.severity) == (check, cause, "error")
    ]
    assert matches and not result.passed, get_checks_and_causes(result)
    assert value is None or matches[0].value == pytest.approx(value, rel=0.06)


def test_up_axis_of_a_lying_target_comes_from_the_source():
    lying = rotate_root(WALK, Rotation.from_euler("x", 90, degrees=True))  # by itself, it looks like a Z-up walk
    result = compare_clips(replace(lying, up_axis="y"), replace(lying, up_axis=None))
    assert get_checks_and_causes(result) == []


def test_missing_hip_translation_is_detected_in_in_place_clip():
    bobbing = translate_root(make_idle(), make_envelope(make_idle(), 30, 90, 20)[:, None] * [0, 12, 0])
    [finding] = compare_clips(bobbing, make_idle()).findings
    assert (finding.severity, finding.cause, finding.value) == ("error", "hips_dropped", pytest.approx(12, abs=0.5))


def test_a_pose_offset_gives_message_and_heat_on_arms_only():
    result = compare_clips(apply_a_pose_offset(WALK), WALK)
    assert result.findings[0].message.startswith(
        "Both arms are 44° low throughout. Likely cause: A-pose against T-pose"
    )
    assert result.findings[0].bones == ["LeftArm", "RightArm"]
    assert min(result.heat["left_arm"]) > 0.7 > 0.3 > max(result.heat["left_leg"])


def test_transient_error_is_reported_in_target_frames():
    target = rotate_bone(WALK, "RightArm", make_envelope(WALK, 60, 100)[:, None] * [0, 0, -60])
    [finding] = compare_clips(WALK, replace(target, first_frame=1000.0)).findings
    assert (finding.cause, finding.bones) == ("edited", ["RightArm"])
    assert (finding.start, finding.end) == pytest.approx((1064, 1096), abs=3)


def test_separated_hands_are_a_lost_contact():
    clap = make_idle()
    for side, sign in (("Left", 1), ("Right", -1)):
        clap = rotate_bone(clap, f"{side}Arm", [0, 0, 72 * sign])
        clap = rotate_bone(clap, f"{side}Arm", make_envelope(clap, 30, 90, 20)[:, None] * [0, -94 * sign, 0])
    wide_shouldered = scale_bone_offsets(clap, ("Shoulder", "tArm"), 1.6)
    hands = [clap.skeleton.names.index(f"{side}Hand") for side in ("Left", "Right")]
    source_distance, target_distance = (
        np.linalg.norm(np.diff(c.get_world_transforms(hands)[1], axis=1), axis=-1).min()
        for c in (clap, wide_shouldered)
    )
    [contact_finding] = [
        entry for entry in compare_clips(clap, wide_shouldered).findings if entry.check == "contact_lost"
    ]
    assert source_distance < 13
    assert (contact_finding.bones, contact_finding.value) == (
        ["LeftHand", "RightHand"],
        pytest.approx(target_distance - source_distance, abs=1),
    )


def test_only_inherited_fault_is_lowered_to_info():
    sliding = create_demo_clip(5)
    inherited = compare_clips(sliding, randomize_rest_pose(create_demo_clip(5, 24)))
    assert inherited.passed
    assert [(entry.check, entry.severity, entry.cause) for entry in inherited.findings] == [
        ("foot_skate", "info", "source")
    ]
    assert not compare_clips(WALK, sliding).passed


def test_settings_raise_thresholds_or_disable_check():
    for table in ({"enabled": False}, {"warning": 50.0}):
        assert compare_clips(WALK, apply_a_pose_offset(WALK), Config(checks={"pose_mismatch": table})).passed


def test_incomparable_rig_never_passes():
    skeleton = WALK.skeleton
    chain = replace(skeleton, names=tuple("abc"), parents=(-1, 0, 1), **{
        name: getattr(skeleton, name)[:3] for name in ("rest_rotations", "rest_positions", "tip_offsets")
    })  # fmt: skip
    result = compare_clips(
        WALK, replace(WALK, skeleton=chain, rotations=WALK.rotations[:, :3], positions=WALK.positions[:, :3])
    )
    assert not result.passed
    assert "not humanoid" in result.error
    assert "pose_mismatch" in [entry.check for entry in result.not_checked]


def test_foot_skate_added_by_real_retarget_is_detected(data):
    source, target = (read_clips(data / "train" / studio / "03_03.bvh")[0] for studio in ("cmu", "cmu-daz"))
    assert ("foot_skate", "proportions") in get_checks_and_causes(compare_clips(source, target))
