"""Faults of the pose that last the whole clip, and their fixes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.formats.registry import read_clips
from motion_judge.rig.joint_angles import JOINT_INDEX
from motion_judge.schema.config import Config
from testkit import pose_faults
from testkit.gltf_files import clip_to_gltf
from testkit.rig_conventions import COMMON_CONVENTIONS
from tests.support.edits import (
    get_check_names,
    get_skip_reason,
    make_envelope,
    make_idle,
    make_walk,
    randomize_rest_pose,
    rotate_bone,
    rotate_root,
    score_clip,
    select_frames,
    translate_root,
)

WALK = make_walk(4)


def list_errors(result):
    return [(finding.check, finding.bones[0]) for finding in result.findings if finding.severity == "error"]


def inject(name, clip=WALK):
    return pose_faults.DEVELOPMENT_FAULTS[name][0](clip, "left", np.ones(len(clip)))


@pytest.mark.parametrize(
    ("name", "check", "bone"),
    [
        ("Head turned 170°", "joint_limit", "Head"),
        ("Chest turned 110°", "joint_limit", "Spine2"),
        ("Clavicle raised 60°", "joint_limit", "LeftShoulder"),
        ("Upper arm twisted 170°", "joint_limit", "LeftArm"),
        ("Hand twisted 175°", "joint_limit", "LeftHand"),
        ("Thigh twisted 120°", "joint_limit", "LeftUpLeg"),
        ("Knee bent sideways 60°", "joint_limit", "LeftLeg"),
        ("Sole facing up", "joint_limit", "LeftFoot"),
        ("Foot rolled 60°", "joint_limit", "LeftFoot"),
        ("Toes bent up 90°", "joint_limit", "LeftToeBase"),
        ("Forearm 3 times as long", "bone_length", "LeftHand"),
        ("Head 40 cm off the neck", "bone_length", "Head"),
        ("Head scaled by 3", "bone_length", "Head"),
        ("Arm in the rest pose", "unanimated", "LeftArm"),
        ("Upper arm spins in 0.17 s", "pop", "LeftArm"),
        ("Root shakes by 2 cm", "jitter", "Hips"),
        ("Upside down", "orientation", "Hips"),
        ("Rolled 30°", "orientation", "Hips"),
    ],
)
def test_whole_clip_fault_is_an_error_of_the_right_check_and_bone(name, check, bone):
    result = score_clip(inject(name))
    assert (check, bone) in list_errors(result)
    assert result.score < 50 and result.preset == "mocap"


@pytest.mark.parametrize(
    "name", ["Head turned 170°", "Hand twisted 175°", "Sole facing up", "Forearm 3 times as long", "Rolled 30°"]
)
def test_fix_restores_the_clean_pose(name):
    fixed = fix_clip(inject(name))
    (rotations, positions), (clean_rotations, clean_positions) = (c.get_world_transforms() for c in (fixed.clip, WALK))
    angles = np.degrees(2 * np.arccos(np.abs((rotations * clean_rotations).sum(axis=-1)).clip(max=1)))
    assert fixed.after.passed and angles.mean(axis=0).max() < 20
    assert (
        np.linalg.norm((positions - positions[:, :1]) - (clean_positions - clean_positions[:, :1]), axis=-1).max() < 12
    )


def test_single_pose_and_stepped_poses_are_judged():
    clip = inject("Head turned 170°")
    assert list_errors(score_clip(select_frames(clip, [10]))) == [("joint_limit", "Head")]
    assert list_errors(score_clip(select_frames(clip, np.arange(120) // 15 * 15))) == [("joint_limit", "Head")]


def test_meaningless_rest_pose_is_listed_and_still_shows_a_reversed_hand():
    assert "no usable bind pose" in get_skip_reason(result := score_clip(randomize_rest_pose(WALK)), "joint_limit")
    assert result.passed
    clip = replace(inject("Hand twisted 175°"), skeleton=WALK.skeleton)
    folded_rest = replace(WALK.skeleton, rest_rotations=rotate_bone(WALK, "LeftLeg", [90, 0, 0]).rotations[0])
    assert list_errors(score_clip(replace(clip, skeleton=folded_rest))) == [("joint_limit", "LeftHand")]


def test_unmapped_spine_bone_is_judged():
    clip = rotate_bone(rotate_bone(WALK, "Spine1", [0, 150, 0]), "Spine2", [0, -150, 0])
    assert ("joint_limit", "Spine1") in list_errors(score_clip(clip))


@pytest.mark.parametrize("bone", ["Head", "LeftHand"])
def test_skin_bind_matrices_win_over_a_faulty_node_pose(bone, tmp_path):
    index, half_turn = WALK.skeleton.names.index(bone), [0, 180, 0] if bone == "Head" else [180, 0, 0]
    gltf = clip_to_gltf(rotate_bone(WALK, bone, half_turn))
    gltf.json["nodes"][index]["rotation"] = Rotation.from_rotvec(half_turn, degrees=True).as_quat().tolist()
    assert score_clip(read_clips(gltf.save_file(tmp_path / "unbound.glb"))[0]).passed
    inverses = np.tile(np.eye(4), (len(WALK.skeleton.names), 1, 1))
    inverses[:, 3, :3] = -WALK.skeleton.get_rest_transforms()[1]  # column-major
    gltf.json["skins"][0]["inverseBindMatrices"] = gltf.add_accessor(inverses.reshape(-1, 16), type="MAT4")
    assert ("joint_limit", bone) in list_errors(score_clip(read_clips(gltf.save_file(tmp_path / "bound.glb"))[0]))


def test_scale_keys_are_read_and_a_scaled_character_is_no_fault(tmp_path):
    gltf = clip_to_gltf(WALK, scale=[3, 3, 3])
    assert score_clip(read_clips(gltf.save_file(tmp_path / "giant.glb"))[0]).passed
    animation = (
        gltf.add_animation("scale", (WALK.skeleton.names.index("LeftArm"), "scale", [0], [[0.01] * 3]))
        .json["animations"]
        .pop()
    )
    gltf.json["animations"][0]["channels"].append(
        {**animation["channels"][0], "sampler": -1 % (len(gltf.json["animations"][0]["samplers"]) + 1)}
    )
    gltf.json["animations"][0]["samplers"] += animation["samplers"]
    assert ("bone_length", "LeftArm") in list_errors(
        score_clip(read_clips(gltf.save_file(tmp_path / "collapsed.glb"))[0])
    )


def test_stretchy_limb_and_stylised_squash_are_no_fault():
    envelope = make_envelope(WALK, 30, 90, ramp_frames=20)
    assert score_clip(pose_faults.make_stretch_fault("hand", 1.2)(WALK, "left", envelope)).passed
    assert not score_clip(squashed := pose_faults.make_scale_fault("head", 1.7)(WALK, "left", envelope)).passed
    assert score_clip(squashed, preset="stylised").passed


def test_one_frame_translation_of_a_joint_is_a_pop():
    clip = pose_faults.make_offset_fault("head", 0.1)(WALK, "left", np.arange(len(WALK)) == 60)
    assert "pop" in get_check_names(score_clip(clip))


def test_tilted_standing_body_is_a_fault_and_a_lying_one_is_not():
    idle = replace(make_idle(), up_axis="y")
    assert ("orientation", "Hips") in list_errors(
        score_clip(rotate_root(idle, Rotation.from_euler("z", 30, degrees=True)))
    )
    lying = translate_root(rotate_root(idle, Rotation.from_euler("x", -90, degrees=True)), [0, 12, 0])
    assert "orientation" not in get_check_names(score_clip(lying))


def test_ignored_curves_are_named():
    (finding,) = score_clip(replace(WALK, ignored_curves={"Spine": "its rotation mode is Quaternion"})).findings
    assert (finding.check, finding.severity, finding.bones) == ("unanimated", "error", ["Spine"])


def test_score_is_in_the_band_of_the_worst_finding_and_falls_with_the_fault():
    results = [score_clip(rotate_bone(WALK, "Head", [0, degrees, 0])) for degrees in range(55, 125, 5)]
    severities = [result.findings[0].severity if result.findings else "info" for result in results]
    bands = {"info": (80, 100), "warning": (50, 79.9), "error": (0, 49.9)}
    assert set(severities) == set(bands)
    assert all(
        bands[severity][0] <= r.score <= bands[severity][1] for severity, r in zip(severities, results, strict=True)
    )
    assert [result.score for result in results] == sorted((result.score for result in results), reverse=True)
    assert all(result.findings for result in results if result.score < 95)


@pytest.mark.parametrize("convention", ["Mixamo", "Unreal 5", "VRoid", "MMD", "Biped", "Rigify, DEF bones in one tree"])
def test_fingers_may_curl_but_not_bend_backwards(convention):
    clip = COMMON_CONVENTIONS[convention].build_clip()
    positions = clip.skeleton.get_rest_transforms()[1]
    # The figure stands in a T-pose with its palms down, and these are the joints of its left fingers.
    fingers = np.flatnonzero((positions[:, 0] > 80) & (positions[:, 2] < 0) & (positions[:, 1] > 140))

    def list_finger_errors(degrees):
        bent = clip
        for bone in fingers:
            bent = rotate_bone(bent, clip.skeleton.names[bone], [0, 0, degrees])
        errors = [finding for finding in score_clip(bent).findings if finding.severity == "error"]
        return [f for f in errors if f.check == "joint_limit" and clip.skeleton.names.index(f.bones[0]) in fingers]

    assert not list_finger_errors(-60)
    assert list_finger_errors(60)


@pytest.mark.parametrize(("part", "bone"), [("hand", "LeftHand"), ("foot", "LeftFoot"), ("head", "Head")])
def test_slow_full_turn_is_an_error(part, bone):
    errors = list_errors(score_clip(pose_faults.make_spin_fault(part, 0.7)(WALK, "left", None)))
    assert bone in {name for _, name in errors}


def test_deep_bow_that_returns_is_no_constant_offset():
    bow = make_envelope(WALK, 20, 100, ramp_frames=15)[:, None] * [72, 0, 0]
    assert "joint_limit" not in get_check_names(score_clip(rotate_bone(WALK, "Spine", bow)))


def test_fix_moves_a_strained_joint_only_to_its_range():
    clip = rotate_bone(WALK, "Spine", make_envelope(WALK, 40, 80, ramp_frames=15)[:, None] * [0, 68, 0])
    fixed, bone = fix_clip(clip), WALK.skeleton.names.index("Spine")
    assert "joint_limit" in get_check_names(fixed.before) and "joint_limit" not in get_check_names(fixed.after)
    assert np.degrees(2 * np.arccos(abs(fixed.clip.rotations[60, bone] @ WALK.rotations[60, bone]))) > 30


@pytest.mark.parametrize(
    ("pattern", "frames"),
    [
        ("train/accad/Male1_A12_CrawlBackward*", slice(None)),
        ("test/lafan1/ground1*", slice(3800, 4150)),  # a quick crawl on hands and feet
        ("test/hdm05/*mm_lieDownFloor_017*", slice(None)),
    ],
)
def test_crawl_or_fall_is_no_orientation_fault(data, pattern, frames):
    (clip,) = read_clips(next(data.glob(pattern)))
    assert "orientation" not in get_check_names(score_clip(select_frames(clip, np.arange(len(clip))[frames])))


def test_standing_body_that_is_pitched_onto_its_face_is_an_error(data):
    (clip,) = read_clips(data / "train/cmu/29_24.bvh")
    pitched = pose_faults.make_tilt_fault("left", 90)(select_frames(clip, np.arange(1, 300)), "left", np.ones(299))
    assert "orientation" in [check for check, _ in list_errors(score_clip(pitched))]


def test_excess_that_lasts_is_an_error_where_a_brief_one_is_a_warning():
    def get_severities(frame_count):
        envelope = make_envelope(WALK, 30, 30 + frame_count)
        result = score_clip(rotate_bone(WALK, "LeftLeg", envelope[:, None] * [0, 68, 0]))
        return {finding.severity for finding in result.findings if finding.bones == ["LeftLeg"]}

    assert get_severities(20) == {"warning"} and get_severities(50) == {"error"}
    short_action = select_frames(rotate_bone(WALK, "LeftLeg", [0, 52, 0]), slice(40))
    assert score_clip(short_action, preset="mocap").passed


@pytest.mark.parametrize("sole_roll", [0, 20])
def test_soles_of_a_splayed_bind_pose_may_be_flat_or_rolled(sole_roll):
    rest_pose = replace(select_frames(WALK, [0]), rotations=WALK.skeleton.rest_rotations[None].copy())
    for side, sign in (("Left", 1), ("Right", -1)):
        rest_pose = rotate_bone(rest_pose, f"{side}UpLeg", [0, 0, 20 * sign])
        rest_pose = rotate_bone(rest_pose, f"{side}Foot", [0, 0, (sole_roll - 20) * sign])
    skeleton = replace(WALK.skeleton, rest_rotations=rest_pose.rotations[0])
    (analysis,) = analyze_clips([replace(WALK, skeleton=skeleton)], Config())
    assert abs(analysis.anatomy.median_angles[JOINT_INDEX["left_foot"], 2]) < 5


def test_torso_bent_back_throughout_is_an_error_without_a_bind_pose():
    result = score_clip(randomize_rest_pose(rotate_bone(WALK, "Spine", [-80, 0, 0])))
    assert "bind pose" in get_skip_reason(result, "joint_limit")
    assert "joint_limit" in [check for check, _ in list_errors(result)]


def test_raised_arm_may_hold_a_twist_that_a_hanging_arm_does_not():
    def score_held_arm(swing):
        rotations, bone = WALK.rotations.copy(), WALK.skeleton.names.index("LeftArm")
        rotations[:, bone] = (swing * Rotation.from_euler("x", 105, degrees=True)).as_quat(scalar_first=True)
        findings = score_clip(replace(WALK, rotations=rotations)).findings
        return [finding.message for finding in findings if finding.bones == ["LeftArm"] and finding.severity != "info"]

    assert score_held_arm(Rotation.from_euler("z", -75, degrees=True))
    assert not score_held_arm(Rotation.from_euler("y", -15, degrees=True))


def test_constant_twist_hides_no_other_fault():
    twisted = inject("Hand twisted 175°")
    hovering = translate_root(twisted, make_envelope(WALK, 40, 90)[:, None] * [0, 20, 0])
    popping = rotate_bone(twisted, "LeftArm", (np.arange(len(WALK)) == 60)[:, None] * [0, 35, 0])
    assert {"joint_limit", "floating"} <= set(get_check_names(score_clip(hovering)))
    assert {"joint_limit", "pop"} <= set(get_check_names(score_clip(popping)))
