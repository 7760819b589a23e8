"""Tests for rigs with an atypical hierarchy or proportions."""

import re
from dataclasses import replace

import numpy as np
import pytest

from motion_judge.motion import rotations as rot
from motion_judge.rig.mapping.mapper import map_rig
from testkit.rig_builder import build_rig_clip, describe_chain, parse_convention
from testkit.rig_conventions import make_mixamo_rig
from testkit.rig_edits import find_mismapped_roles, remove_bones
from testkit.rig_expected_maps import SIDE_LETTERS, rename_bones
from tests.support.edits import make_walk

BACK = "Hips@hips=hips > Spine@waist=spine > Chest@chest=chest"
HEAD = "Chest > Neck@neck=neck > Head@head=head"
ARM = "Chest > Clavicle.*@clavicle=shoulder > UpperArm.*@arm=upper_arm > Forearm.*@elbow=lower_arm"
HAND = "Forearm.* > Hand.*@wrist=hand"
LEG = "Hips > Thigh.*@hip=upper_leg > Shin.*@knee=lower_leg"
FOOT = "Shin.* > Foot.*@ankle=foot > Toe.*@ball=toes"

parametrize_anonymization = pytest.mark.parametrize("anonymize", [False, True], ids=["named", "anonymized"])


def make_humanoid_rig(*, back=BACK, head=HEAD, hand=HAND, foot=FOOT):
    return parse_convention("\n".join([back, head, ARM, hand, LEG, foot]), SIDE_LETTERS)


ATYPICAL_RIGS = {
    "pelvis hangs from the chest": make_humanoid_rig(back="Chest@chest=chest > Spine@waist=spine > Hips@hips=hips"),
    "neck is beside the chest": make_humanoid_rig(head="Spine > Neck@neck=neck > Head@head=head"),
    "back starts with a stub": make_humanoid_rig(back=BACK.replace(" > Spine", " > Pivot@waist+0,-0.5,0 > Spine")),
    "head has a socket": make_humanoid_rig(head=f"{HEAD} > tag_head@head"),
    "head has a gaze marker": make_humanoid_rig(head=f"{HEAD} > Gaze@head+0,4,8"),
    "foot is called heel": make_humanoid_rig(foot="Shin.* > Heel.*@ankle=foot > Toes.*@ball=toes"),
    "heel is beside the foot": make_humanoid_rig(foot=f"Shin.* > Heel.*@ankle+0,-0.5,0\n{FOOT}"),
    "toe is the tip of the foot": make_humanoid_rig(foot="Shin.* > Ankle.*@ankle=foot > Foot.*@ball=toes > Toe.*@tip"),
}


@parametrize_anonymization
@pytest.mark.parametrize("name", ATYPICAL_RIGS)
def test_atypical_hierarchy_is_mapped_correctly(name, anonymize):
    assert (
        find_mismapped_roles(ATYPICAL_RIGS[name].build_clip(), ATYPICAL_RIGS[name].get_expected_map(), anonymize) == {}
    )


@parametrize_anonymization
@pytest.mark.parametrize("palm", [0, 8], ids=["at the wrist", "past a short forearm"])
def test_hand_maps_to_common_parent_of_thumb_and_fingers(palm, anonymize):
    rig = make_humanoid_rig(
        hand=f"{HAND} > Fingers.*@wrist+{palm},0,0 > Tips.*@wrist+{palm + 5},0,0\nHand.* > Thumb.*@wrist+{palm},0,0"
    )
    clip = rig.build_clip(stretch={"wrist": 0.65 if palm else 1})
    digits = [bone for bone, name in enumerate(clip.skeleton.names) if name.startswith(("Fingers", "Thumb"))]
    rotations = clip.rotations.copy()
    rotations[:, digits] = rot.rotvec_to_quat(np.array([0, 0.3, 0]))
    assert find_mismapped_roles(replace(clip, rotations=rotations), rig.get_expected_map(), anonymize) == {}


@parametrize_anonymization
@pytest.mark.parametrize("pose", [{}, {"arms_down": 45}, {"lean": 85}], ids=["T-pose", "A-pose", "crawling"])
@pytest.mark.parametrize("side", ["Left", "Right"])
def test_one_armed_rig_maps_all_remaining_roles(side, pose, anonymize):
    rig, removed_pattern = make_mixamo_rig(), f"{side}(Shoulder|Arm|ForeArm|Hand)"
    expected = {
        role: ["-" if re.match(removed_pattern, bone) else bone] for role, (bone,) in rig.get_expected_map().items()
    }
    assert find_mismapped_roles(remove_bones(rig.build_clip(**pose), removed_pattern), expected, anonymize) == {}


@parametrize_anonymization
def test_weapon_on_handless_arm_is_not_mapped_as_hand(anonymize):
    rig = make_humanoid_rig(hand="Forearm.L > Sword@wrist")
    assert find_mismapped_roles(rig.build_clip(), rig.get_expected_map(), anonymize) == {}


@pytest.mark.parametrize(
    ("bones", "stretch"),
    [
        (make_humanoid_rig(head="Chest > Neck@neck+0,0,45 > Head@head+0,5,55").bones, {}),
        (make_humanoid_rig().bones, {"elbow": 2, "wrist": 2, "knee": 0.5, "ankle": 0.5}),
    ],
    ids=["bird", "bat"],
)
def test_unnamed_wings_are_not_mapped_as_arms(bones, stretch):
    assert map_rig(rename_bones(build_rig_clip(bones, SIDE_LETTERS, stretch=stretch))).non_humanoid_reason


def test_short_forearm_does_not_map_upper_arm_to_twist_bone():
    clip = make_walk(1)
    names, skeleton = list(clip.skeleton.names), clip.skeleton
    for side in ("Left", "Right"):  # the clavicle becomes the upper arm's first half, as long as the second
        top, half, elbow, wrist = (names.index(side + part) for part in ("Shoulder", "Arm", "ForeArm", "Hand"))
        names[top], names[half] = f"DEF-upper_arm.{side[0]}", f"DEF-upper_arm.{side[0]}.001"
        for positions in (skeleton.rest_positions, clip.positions):
            positions[..., top, :] += positions[..., half, :]
            positions[..., [half, elbow], :] = 0.65 * positions[..., [elbow], :]
            positions[..., wrist, :] = 1.2 * positions[..., elbow, :]
        clip.rotations[:, top], clip.rotations[:, half] = clip.rotations[:, half].copy(), rot.IDENTITY
    bones = map_rig(replace(clip, skeleton=replace(skeleton, names=tuple(names)))).bones
    assert names[bones["left_upper_arm"]] == "DEF-upper_arm.L"


def build_crab(leg_count, leg_drop, shoulder_height):
    """Return a crab whose claws are named as arms. Offsets from the hips are in cm."""
    lines = ["Hips@hips > Spine@hips+0,4,10 > Chest@hips+0,8,20 > Head@hips+0,20,30"]
    lines.append(
        f"Chest > UpperArm.*@hips+18,{shoulder_height},24 > Forearm.*@hips+36,{shoulder_height},34"
        f" > Hand.*@hips+36,{shoulder_height},54"
    )
    lines += [
        f"Hips > UpperLeg{n}.*@hips+12,0,{-z} > LowerLeg{n}.*@hips+30,{-leg_drop / 3},{-z * 1.5}"
        f" > Foot{n}.*@hips+38,{-leg_drop},{-z * 2}"
        for n, z in enumerate(range(0, 8 * leg_count, 8), 1)
    ]
    return build_rig_clip("\n".join(lines), SIDE_LETTERS)


@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.parametrize(("leg_count", "leg_drop", "shoulder_height"), [(3, 50, 30), (4, 30, 8), (4, 60, 20)])
def test_crab_is_not_a_humanoid(leg_count, leg_drop, shoulder_height, anonymize):
    crab = build_crab(leg_count, leg_drop, shoulder_height)
    assert map_rig(rename_bones(crab) if anonymize else crab).bones == {}


def test_flared_gown_is_not_taken_for_legs():
    gown = "".join(describe_chain("Hips", f"Gown{z}.*", ("hips", (12, -5, z)), (12, -28, z), 4) for z in (-8, -3, 3, 8))
    assert not map_rig(build_rig_clip(f"{make_humanoid_rig().bones}\n{gown}", SIDE_LETTERS)).non_humanoid_reason
