"""Tests of the repair of a retarget, measured by joint positions and rotations and not by the checks."""

from dataclasses import replace

import numpy as np
import pytest

from motion_judge.compare.repair.pipeline import repair_clip
from motion_judge.motion.resampling import interpolate_rotations, interpolate_vectors
from motion_judge.schema.config import Config
from tests.compare.retargets import (
    add_left_fingers,
    apply_a_pose_offset,
    get_world_positions,
    lengthen_legs,
    make_hands_approach,
    mirror_clip,
    scale_bone_offsets,
    set_rotation,
)
from tests.support.edits import (
    make_envelope,
    make_idle,
    make_walk,
    quats_to_scipy,
    randomize_rest_pose,
    rotate_bone,
    translate_root,
)

WALK = make_walk(3.0)


def measure_joint_error(clip, expected):
    """Return the mean distance between the joints of two clips, in centimetres."""
    return np.linalg.norm(get_world_positions(clip) - get_world_positions(expected), axis=-1).mean()


def measure_rotation_error(clip, expected):
    """Return the largest angle between the local rotations of two clips, in degrees."""
    first, second = (quats_to_scipy(item.rotations.reshape(-1, 4)) for item in (clip, expected))
    return np.degrees((first.inv() * second).magnitude().max())


def measure_support_slip(clip):
    """Return the median horizontal speed of the slowest foot joint, in cm/s."""
    positions = get_world_positions(clip, "LeftFoot", "LeftToeBase", "RightFoot", "RightToeBase")[..., ::2]
    return np.median(np.linalg.norm(np.diff(positions, axis=0), axis=-1).min(axis=1)) * clip.fps


def warp_time(clip):
    indices = np.arange(len(clip)) + 4 * np.sin(np.linspace(0, 2 * np.pi, len(clip)))
    return replace(
        clip,
        rotations=interpolate_rotations(clip.rotations, indices).astype(np.float32),
        positions=interpolate_vectors(clip.positions, indices).astype(np.float32),
    )


@pytest.mark.parametrize(
    "target",
    [
        apply_a_pose_offset(WALK),
        rotate_bone(rotate_bone(WALK, "Head", [0, 175, 0]), "RightFoot", [0, 0, 180]),
        rotate_bone(WALK, "RightArm", make_envelope(WALK, 30, 60)[:, None] * [0, 0, -60]),
        translate_root(WALK, WALK.positions[:, 0] * [99, 0, 99]),
        translate_root(WALK, WALK.positions[0, 0] - WALK.positions[:, 0]),
        translate_root(rotate_bone(WALK, "LeftUpLeg", [0, 0, 30]), [0, 95, 0]),
    ],
    ids=["A-pose", "twists", "edit", "units", "hips dropped", "leg and height"],
)
def test_known_fault_on_an_identical_rig_is_undone(target):
    result = repair_clip(WALK, target)
    assert (result.before.passed, result.after.passed) == (False, True)
    assert measure_joint_error(result.clip, WALK) < 0.3
    assert measure_rotation_error(result.clip, WALK) < 3
    assert measure_joint_error(result.correction.apply_to_clip(target), result.clip) < 0.01


def test_mirrored_clip_is_restored_up_to_its_heading():
    repaired = repair_clip(WALK, mirror_clip(WALK)).clip
    limbs, expected_limbs = (replace(clip, rotations=clip.rotations[:, 1:]) for clip in (repaired, WALK))
    assert measure_rotation_error(limbs, expected_limbs) < 3


def test_forearm_is_moved_out_of_a_torso_that_the_source_clears():
    source = set_rotation(set_rotation(make_idle(), "LeftArm", [0, 0, -88]), "LeftForeArm", [0, 0, 0])
    target = scale_bone_offsets(source, ("LeftArm", "RightArm"), -0.2)  # the left arm now hangs 2 cm from the spine
    before, after = (
        np.linalg.norm(np.diff(get_world_positions(clip, "Spine", "LeftForeArm"), axis=1)[..., ::2], axis=-1)
        for clip in (target, repair_clip(source, target).clip)
    )
    assert before.max() < 5 < 8 < after.min()


def test_uneven_timing_is_restored():
    target = warp_time(WALK)
    assert measure_joint_error(repair_clip(WALK, target).clip, WALK) < 0.2 * measure_joint_error(target, WALK)


def test_corrected_contacts_move_with_their_poses():
    target = warp_time(WALK)
    frames = np.array([[15, 30], [60, 75]])
    result = repair_clip(WALK, target, Config(contacts={"LeftFoot": frames.tolist()}))
    expected = frames + 4 * np.sin(2 * np.pi * frames / (len(WALK) - 1))
    np.testing.assert_allclose(result.clip.overrides["contacts"]["LeftFoot"], expected, atol=1.5)
    assert result.after.contacts["left_foot"] == result.retimed_contacts["LeftFoot"]


def test_fingers_are_restored():
    source = add_left_fingers(WALK, 30)
    assert measure_rotation_error(repair_clip(source, add_left_fingers(WALK, -30)).clip, source) < 1


def test_offset_is_removed_without_a_bind_pose():
    result = repair_clip(WALK, randomize_rest_pose(apply_a_pose_offset(WALK)))
    assert measure_joint_error(result.clip, WALK) < 0.5


def test_only_the_faulty_bone_changes():
    styled = rotate_bone(WALK, "RightArm", [0, 0, 8])
    target = rotate_bone(styled, "LeftForeArm", [0, -35, 0])
    repaired = repair_clip(WALK, target).clip
    changed_bones = np.flatnonzero((repaired.rotations != target.rotations).any(axis=(0, 2)))
    assert [target.skeleton.names[bone] for bone in changed_bones] == ["LeftForeArm"]
    assert np.array_equal(repaired.positions, target.positions)


def test_correct_retarget_is_left_alone():
    result = repair_clip(WALK, lengthen_legs(WALK))
    assert (result.correction, result.messages) == (None, ["There is nothing to fix."])


def test_feet_are_planted_on_other_proportions():
    target = translate_root(scale_bone_offsets(WALK, ("Foot",), 1.7), [0, 29, 0] + WALK.positions[:, 0] * [0, 0, 0.35])
    result = repair_clip(WALK, target)
    assert measure_support_slip(result.clip) < 1 < 5 < measure_support_slip(target)
    assert result.after.passed


def test_two_handed_grip_is_closed():
    source = make_hands_approach(88)
    repaired = repair_clip(source, scale_bone_offsets(source, ("Shoulder", "tArm"), 1.6)).clip
    source_gap, repaired_gap = (
        np.linalg.norm(np.diff(get_world_positions(clip, "LeftHand", "RightHand")[40:80], axis=1), axis=-1)
        for clip in (source, repaired)
    )
    assert repaired_gap == pytest.approx(source_gap, abs=2)


def test_strength_scales_the_correction():
    repaired = repair_clip(WALK, apply_a_pose_offset(WALK), strength=0.25).clip
    assert measure_rotation_error(repaired, apply_a_pose_offset(WALK, 33)) < 1
