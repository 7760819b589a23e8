import re
from dataclasses import replace

import numpy as np
import pytest

from motion_judge.motion import rotations as rot
from motion_judge.rig.mapping.mapper import map_rig
from testkit.rig_builder import CHIBI_LENGTH_SCALES, build_rig_clip, describe_chain
from testkit.rig_conventions import COMMON_CONVENTIONS, make_mixamo_rig
from testkit.rig_conventions_games import GAME_CONVENTIONS
from testkit.rig_conventions_rare import RARE_CONVENTIONS
from testkit.rig_edits import find_mismapped_roles, remove_bones, reparent_bones
from testkit.rig_expected_maps import rename_bones

ALL_CONVENTIONS = COMMON_CONVENTIONS | GAME_CONVENTIONS | RARE_CONVENTIONS
BODY_VARIANTS = {
    "T-pose": {},
    "A-pose": {"arms_down": 45},
    "chibi": {"stretch": CHIBI_LENGTH_SCALES},
    "crawling": {"lean": 85},
}


@pytest.mark.parametrize("name", ALL_CONVENTIONS)
def test_convention_is_mapped_for_all_body_variants(name):
    for variant, options in BODY_VARIANTS.items():
        assert (
            find_mismapped_roles(ALL_CONVENTIONS[name].build_clip(**options), ALL_CONVENTIONS[name].get_expected_map())
            == {}
        ), variant


def test_conventions_are_mapped_with_anonymized_names():
    mismapped_conventions = [
        name
        for name, rig in ALL_CONVENTIONS.items()
        if find_mismapped_roles(rig.build_clip(), rig.get_expected_map(), anonymize=True)
    ]
    assert len(mismapped_conventions) <= 0.1 * len(ALL_CONVENTIONS), mismapped_conventions


@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.parametrize(
    "missing",
    ["Toe", "Toe|Foot", "Hand.+", "Hand", "Neck", "Shoulder", "Spine$|Spine1", "Leg|Foot|Toe", "Hand|Foot|Toe|_End"],
)
def test_missing_bones_unmap_only_their_roles(missing, anonymize):
    rig = make_mixamo_rig()
    expected = {role: ["-"] if re.search(missing, bone) else [bone] for role, (bone,) in rig.get_expected_map().items()}
    assert find_mismapped_roles(remove_bones(rig.build_clip(), missing), expected, anonymize) == {}


@pytest.mark.parametrize("name", ["Mixamo", "Unreal 4", "VRM", "SMPL", "Kinect 2"])
def test_flat_hierarchy_is_mapped_by_name(name):
    clip = ALL_CONVENTIONS[name].build_clip()
    bones = list(range(len(clip.skeleton.names)))
    assert (
        find_mismapped_roles(reparent_bones(clip, bones, [-1] * len(bones)), ALL_CONVENTIONS[name].get_expected_map())
        == {}
    )


@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.parametrize("stretch", [{}, CHIBI_LENGTH_SCALES], ids=["adult", "chibi"])
def test_mapping_is_invariant_to_random_rest_rotations(stretch, anonymize):
    rig = make_mixamo_rig()
    clip = rig.build_clip(stretch=stretch)
    for seed in range(5):
        random_rotations = rot.normalize_vectors(
            np.random.default_rng(seed).normal(size=clip.skeleton.rest_rotations.shape)
        )
        randomized_clip = replace(clip, skeleton=replace(clip.skeleton, rest_rotations=random_rotations))
        assert find_mismapped_roles(randomized_clip, rig.get_expected_map(), anonymize) == {}, seed


@pytest.mark.parametrize("anonymize", [False, True])
def test_zero_rest_offsets_fall_back_to_position_channels(anonymize):
    rig = make_mixamo_rig()
    clip = rig.build_clip()
    clip = replace(clip, skeleton=replace(clip.skeleton, rest_positions=0 * clip.skeleton.rest_positions))
    assert find_mismapped_roles(clip, rig.get_expected_map(), anonymize) == {}


def test_foot_in_leg_chain_is_preferred_over_control_named_foot():
    rig = COMMON_CONVENTIONS["Unreal 4"]
    clip = build_rig_clip(f"root@floor > *Foot@ankle\n{rig.bones}", rig.sides)
    assert find_mismapped_roles(clip, rig.get_expected_map()) == {}


def test_two_character_skeleton_maps_one_character_completely():
    first, second = make_mixamo_rig("Anna:"), make_mixamo_rig("Ben:")
    clip = build_rig_clip(first.bones + second.bones, first.sides)
    assert not find_mismapped_roles(clip, first.get_expected_map()) or not find_mismapped_roles(
        clip, second.get_expected_map()
    )


@pytest.mark.parametrize("anonymize", [False, True])
def test_humanoid_is_mapped_among_thousands_of_bones(anonymize):
    strands = (describe_chain("Head", f"*Hair{n}_", ("head", (n / 15, 15, -8)), (0, -2, -0.5), 10) for n in range(120))
    rig = make_mixamo_rig(extra="".join(strands))
    assert find_mismapped_roles(rig.build_clip(), rig.get_expected_map(), anonymize) == {}


@pytest.mark.parametrize(
    "bones",
    [
        "Prop@floor",
        "a@floor > b@floor > c@floor\nb > *d@floor > *e@floor > *f@floor",
        describe_chain("Snake@floor", "Spine", ("floor", (0, 0, 0)), (0, 0, 5), 1500),
        "Hips@hips > *UpLeg@hip > *Leg@knee > *Foot@ankle > *Toe@ball",
        "Hand@wrist\n"
        + "".join(describe_chain("Hand", f"Bone{n}_", ("knuckle", (0, 0, n)), (3, 0, 0), 3) for n in range(5)),
    ],
    ids=["one bone", "no lengths", "snake", "legs alone", "a hand"],
)
@pytest.mark.parametrize("anonymize", [False, True])
def test_props_and_partial_skeletons_are_not_humanoid(bones, anonymize):
    clip = build_rig_clip(bones, ("Left", "Right"))
    rig_map = map_rig(rename_bones(clip) if anonymize else clip)
    assert rig_map.bones == {}
    assert rig_map.non_humanoid_reason
