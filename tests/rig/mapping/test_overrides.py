from dataclasses import replace

import pytest

from motion_judge.common.errors import JudgeError
from motion_judge.rig.mapping.mapper import map_rig
from motion_judge.rig.roles import SIDES
from testkit.rig_conventions import make_mixamo_rig
from testkit.rig_expected_maps import rename_bones
from testkit.rig_files import read_rig

CLIP = make_mixamo_rig().build_clip()
NAMES = CLIP.skeleton.names
EXPECTED_MAP = {role: bone for role, (bone,) in make_mixamo_rig().get_expected_map().items()}


def get_mapped_names(clip, overrides, names=NAMES):
    return {role: names[bone] for role, bone in map_rig(clip, overrides).bones.items()}


@pytest.mark.parametrize(
    "overrides", [{"chest": "Spine1"}, {"spine": "Spine1"}, {"left_hand": "LeftHandMiddle1"}, {"head": "HeadTop_End"}]
)
def test_override_takes_precedence_and_other_roles_are_detected(overrides):
    assert get_mapped_names(CLIP, overrides) == EXPECTED_MAP | overrides


def test_empty_name_unmaps_role():
    assert get_mapped_names(CLIP, {"neck": "", "left_toes": ""}) == {
        role: bone for role, bone in EXPECTED_MAP.items() if bone not in ("Neck", "LeftToeBase")
    }


def test_overridden_bone_is_not_assigned_to_second_role():
    mapping = get_mapped_names(CLIP, {"head": "Neck"})
    assert mapping["head"] == "Neck"
    assert len(set(mapping.values())) == len(mapping)


@pytest.mark.parametrize("overrides", [{"hips": ""}, {"spine": "Hips"}])
def test_map_without_hips_is_not_humanoid(overrides):
    assert "hips" in map_rig(CLIP, overrides).non_humanoid_reason


def test_single_override_swaps_sides_of_anonymized_rig():
    clip = rename_bones(CLIP)
    mapping = get_mapped_names(clip, {"left_upper_leg": clip.skeleton.names[NAMES.index("RightUpLeg")]})
    assert (mapping["left_foot"], mapping["left_hand"], mapping["right_hand"]) == ("RightFoot", "RightHand", "LeftHand")


def test_precedence_is_overrides_then_declared_roles_then_names():
    declared = (("chest", NAMES.index("Spine1")), ("neck", NAMES.index("Neck")))
    clip = replace(CLIP, skeleton=replace(CLIP.skeleton, declared_roles=declared))
    assert get_mapped_names(clip, {})["chest"] == "Spine1"
    assert get_mapped_names(clip, {"chest": "Spine2"}) == EXPECTED_MAP
    assert "neck" not in get_mapped_names(clip, {"neck": ""})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"left_fot": "LeftFoot"}, 'no role "left_fot".*"left_foot"'),
        ({"zzz": ""}, 'no role "zzz".*hips, spine'),
        ({"left_foot": "leftfoot"}, 'left_foot the bone "leftfoot".*"LeftFoot"'),
    ],
)
def test_invalid_name_raises_error_with_suggestions(overrides, message):
    with pytest.raises(JudgeError, match=message):
        map_rig(CLIP, overrides)


def test_only_full_mapping_bypasses_humanoid_classification(data):
    (dog,) = read_rig(data, "train/dog/dog_back_001.bvh")
    parts = {"upper_arm": "Arm", "lower_arm": "ForeArm", "upper_leg": "LegUpper", "lower_leg": "Leg"}
    limb_overrides = {f"{side}_{part}": f"b_{side.title()}{bone}" for side in SIDES for part, bone in parts.items()}
    mapping = get_mapped_names(dog, limb_overrides | {"hips": "b_Hips"}, dog.skeleton.names)
    assert mapping.items() >= (limb_overrides | {"head": "b_Head", "left_hand": "b_LeftHand"}).items()
    assert map_rig(dog, {"hips": "b_Hips"}).non_humanoid_reason
