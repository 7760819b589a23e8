"""Tests of the comparison of twists, leaf bones and fingers against each rig's bind pose."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.compare.comparison import NO_BIND_POSE_NOTE, compare_clips
from tests.compare.retargets import add_left_fingers, get_checks_and_causes, lengthen_legs
from tests.support.edits import make_walk, quats_to_scipy, randomize_rest_pose, rotate_bone, scipy_to_quats

WALK = make_walk()


def roll_bones(clip):
    """Return the same motion and rest pose with each bone's local axes rotated at random."""
    skeleton = clip.skeleton
    rolls = Rotation.random(len(skeleton.names), random_state=1)
    rotations = np.concatenate([skeleton.rest_rotations[None], clip.rotations])
    positions = np.concatenate([skeleton.rest_positions[None], clip.positions])
    for bone, parent in enumerate(skeleton.parents):
        inverse = rolls[parent].inv() if parent >= 0 else Rotation.identity()
        rotations[:, bone] = scipy_to_quats(inverse * quats_to_scipy(rotations[:, bone]) * rolls[bone])
        positions[:, bone] = inverse.apply(positions[:, bone])
    skeleton = replace(skeleton, rest_rotations=rotations[0], rest_positions=positions[0])
    return replace(clip, skeleton=skeleton, rotations=rotations[1:], positions=positions[1:])


def get_mismatches(result):
    return [finding for finding in result.findings if finding.check == "pose_mismatch"]


@pytest.mark.parametrize(
    ("bone", "degrees", "text"),
    [
        ("LeftHand", [120, 0, 0], "twisted by 120°"),
        ("Head", [0, 175, 0], "twisted by 175°"),
        ("RightFoot", [0, 0, 180], "rolled by 180°"),
        ("LeftFoot", [-25, 0, 0], "pitched up by 25°"),
        ("LeftShoulder", [0, 0, 45], "45° high"),
        ("LeftLeg", [0, 90, 0], "twisted by 90°"),
    ],
)
def test_constant_rotation_is_an_error_on_a_rig_with_other_bone_axes(bone, degrees, text):
    findings = get_mismatches(compare_clips(WALK, roll_bones(rotate_bone(WALK, bone, degrees))))
    assert [(finding.severity, finding.bones) for finding in findings] == [("error", [bone])]
    assert f"{bone} is {text} throughout" in findings[0].message


def test_other_bone_axes_and_leg_lengths_give_no_finding():
    result = compare_clips(WALK, roll_bones(lengthen_legs(WALK)))
    assert (get_checks_and_causes(result), NO_BIND_POSE_NOTE in result.notes) == ([], False)


def test_missing_bind_pose_is_noted():
    assert NO_BIND_POSE_NOTE in compare_clips(WALK, randomize_rest_pose(WALK)).notes


def test_reported_correction_removes_the_offset_on_the_bone_axes():
    target = roll_bones(rotate_bone(WALK, "LeftForeArm", [0, -35, 0]))
    [offset] = compare_clips(WALK, target).comparison.offsets
    corrected = rotate_bone(target, offset.bone, offset.correction)
    assert corrected.get_world_transforms()[1] == pytest.approx(WALK.get_world_transforms()[1], abs=0.3)


@pytest.mark.parametrize(
    ("curl", "expected"),
    [(30, []), (-30, [("error", "bone_axes")]), (0, [("warning", "unmapped")])],
    ids=["same", "backwards", "not driven"],
)
def test_fingers_are_compared_by_their_curl(curl, expected):
    findings = get_mismatches(compare_clips(add_left_fingers(WALK, 30), roll_bones(add_left_fingers(WALK, curl))))
    assert [(finding.severity, finding.cause) for finding in findings] == expected
    assert all("LeftHandIndex1" in finding.bones for finding in findings)


def test_varying_error_without_evidence_gets_no_cause():
    wave = 45 * np.sin(np.arange(len(WALK)) / 7)[:, None] * [0, 0, 1]
    [finding] = get_mismatches(compare_clips(WALK, rotate_bone(WALK, "LeftArm", wave)))
    assert (finding.cause, "Likely cause" in finding.message) == (None, False)
