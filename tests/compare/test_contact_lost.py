"""Tests of the source's contacts in a retarget, and of IK that keeps them on other proportions."""

import numpy as np
import pytest

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.compare.comparison import compare_clips
from motion_judge.editing.correction import compute_correction
from motion_judge.editing.editable_rig import create_editable_rig
from motion_judge.editing.two_bone_ik import offset_hips_and_feet
from motion_judge.motion.intervals import Interval
from motion_judge.schema.config import Config
from tests.compare.retargets import (
    get_checks_and_causes,
    get_world_positions,
    lengthen_legs,
    make_hands_approach,
    scale_bone_offsets,
    set_rotation,
)
from tests.support.edits import make_idle, make_walk, translate_root

WALK = make_walk()


def make_squat(thigh_cm, shin_cm):
    """Return an idle whose ankles are 55 cm below the hips, as IK solves it for the given bone lengths."""
    clip = scale_bone_offsets(make_idle(), ("tLeg",), thigh_cm / 43)
    clip = scale_bone_offsets(clip, ("Foot",), shin_cm / 42)
    thigh, shin = (
        np.degrees(np.arccos((a**2 + 55**2 - b**2) / (2 * a * 55)))
        for a, b in ((thigh_cm, shin_cm), (shin_cm, thigh_cm))
    )
    for side in ("Left", "Right"):
        for bone, degrees in (("UpLeg", -thigh), ("Leg", thigh + shin), ("Foot", -shin)):
            clip = set_rotation(clip, side + bone, [degrees, 0, 0])
    return translate_root(clip, [0, 8 - get_world_positions(clip, "LeftFoot")[0, 0, 1], 0])


def get_contact_findings(source, target):
    return [finding for finding in compare_clips(source, target).findings if finding.check == "contact_lost"]


def test_ik_that_keeps_the_ankles_may_change_thighs_and_shins():
    result = compare_clips(make_squat(52, 33), make_squat(33, 52))  # each bone's direction differs by 31 degrees
    assert "pose_mismatch" not in [check for check, _ in get_checks_and_causes(result)]


@pytest.mark.parametrize(("target", "height"), [(WALK, 95), (WALK, -95), (lengthen_legs(WALK), 300)])
def test_height_offset_is_an_error_at_any_size(target, height):
    [finding] = get_contact_findings(WALK, translate_root(target, [0, height, 0]))
    assert (finding.severity, finding.cause) == ("error", "hip_height")
    assert finding.value == pytest.approx(abs(height), rel=0.25)


@pytest.mark.parametrize("target_height", [200, 260], ids=["same ledge", "scaled ledge"])
def test_source_and_target_on_a_ledge_lose_no_contact(target_height):
    target = translate_root(lengthen_legs(WALK), [0, target_height, 0])
    assert get_contact_findings(translate_root(WALK, [0, 200, 0]), target) == []


def test_lost_two_handed_grip_is_an_error():
    grip = make_hands_approach(88)
    assert 15 < np.linalg.norm(np.diff(get_world_positions(grip, "LeftHand", "RightHand")[60], axis=0)) < 28
    [finding] = get_contact_findings(grip, scale_bone_offsets(grip, ("Shoulder", "tArm"), 1.6))
    assert (finding.severity, finding.cause, "two-handed grip" in finding.message) == ("error", "proportions", True)


def test_hand_that_leaves_the_head_is_a_lost_contact():
    salute = set_rotation(set_rotation(make_idle(), "LeftArm", [0, 0, 42]), "LeftForeArm", [0, 0, 135])
    [finding] = get_contact_findings(salute, scale_bone_offsets(salute, ("LeftShoulder", "LeftArm"), 2.2))
    assert (finding.bones, "from Head" in finding.message) == (["LeftHand"], True)


def test_identical_rigs_never_get_the_cause_proportions():
    drift = 0.4 * np.sin(np.arange(len(WALK)) / 4)[:, None] * [12, 0, 0]
    causes = get_checks_and_causes(compare_clips(WALK, translate_root(WALK, drift)))
    assert ("foot_skate", None) in causes
    assert "proportions" not in [cause for _, cause in causes]


def test_root_scale_is_accepted_where_ik_plants_the_feet_but_cannot_always_reach():
    walk = make_walk()
    (analysis,) = analyze_clips([walk], Config())
    canonical, before = analysis.joint_motion.canonical, create_editable_rig(analysis)
    hips, *feet = (0.5 * canonical.get_position(role) * [1, 0, 1] for role in ("hips", "left_foot", "right_foot"))
    after, interval = before.copy(), Interval(0, len(walk) - 1)
    offset_hips_and_feet(analysis, after, interval, hips, np.stack(feet, axis=1), np.zeros((len(walk), 2)))
    result = compare_clips(walk, compute_correction(analysis, before, after).apply_to_clip(walk))
    assert "root_scale" not in [finding.cause for finding in result.findings]
