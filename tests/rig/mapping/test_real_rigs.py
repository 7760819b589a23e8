from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.motion.kinematics import world_to_local
from motion_judge.rig.mapping.mapper import map_rig
from testkit.rig_expected_maps import (
    CREATURE_RIG_MAPS,
    MOCAP_RIG_MAPS,
    SAMPLE_RIG_MAPS,
    find_mapping_errors,
    rename_bones,
)
from testkit.rig_files import read_rig, skip_without_blender

RIGS = SAMPLE_RIG_MAPS | MOCAP_RIG_MAPS


def is_mapped_correctly(clip, expected, *, anonymize=False):
    return not find_mapping_errors(map_rig(rename_bones(clip) if anonymize else clip), clip.skeleton.names, expected)


def test_expected_maps_cover_all_sample_files(data):
    files = {path.name for path in (data / "zoo").iterdir() if not path.name.startswith("LICENSE")}
    assert files == {key.partition(":")[0][4:] for key in SAMPLE_RIG_MAPS | CREATURE_RIG_MAPS if key.startswith("zoo/")}


@pytest.mark.parametrize("key", RIGS)
def test_all_humanoid_actions_match_expected_map(data, key):
    skip_without_blender(key)
    for clip in read_rig(data, key):
        assert find_mapping_errors(map_rig(clip), clip.skeleton.names, RIGS[key]) == {}, clip.action


@pytest.mark.parametrize("key", RIGS)
def test_humanoids_are_mapped_with_anonymized_names(data, key):
    skip_without_blender(key)
    for clip in read_rig(data, key)[::9]:
        assert is_mapped_correctly(clip, RIGS[key], anonymize=True), clip.action


@pytest.mark.parametrize("key", [*MOCAP_RIG_MAPS, "zoo/cmu_asf_names.bvh", "train/cmu/05_09.bvh"])
def test_renaming_a_mocap_take_does_not_change_its_map(data, key):
    (clip,) = read_rig(data, key)
    assert map_rig(rename_bones(clip)) == map_rig(clip)


@pytest.mark.parametrize("key", CREATURE_RIG_MAPS)
def test_creatures_are_not_humanoid_regardless_of_bone_names(data, key):
    for clip in read_rig(data, key):
        for rig_map in map_rig(clip), map_rig(rename_bones(clip)):
            assert rig_map.bones == {}, clip.action
            assert rig_map.non_humanoid_reason


def test_crawling_clip_with_degenerate_rest_pose_is_humanoid(data):
    key = "test/lafan1/ground1_subject4.bvh"
    (clip,) = read_rig(data, key)
    heights = clip.get_world_transforms([clip.skeleton.names.index("Head")])[1][:, 0, 1]
    crawl_indices = np.flatnonzero(heights < 70)
    assert len(crawl_indices) > 100
    crawl = replace(clip, rotations=clip.rotations[crawl_indices], positions=clip.positions[crawl_indices])
    assert is_mapped_correctly(crawl, MOCAP_RIG_MAPS[key])
    assert is_mapped_correctly(crawl, MOCAP_RIG_MAPS[key], anonymize=True)


@pytest.mark.parametrize("key", ["zoo/rokoko.bvh", "zoo/daz.bvh", "zoo/cesium_man.gltf", "zoo/makehuman.bvh"])
@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_mapping_is_invariant_to_units_up_axis_and_heading(data, key, scale):
    clip = read_rig(data, key)[0]
    rotation = Rotation.from_euler("xyz", [90, 170, 35], degrees=True)

    def apply_transform(rotations, positions):
        quats = (rotation * Rotation.from_quat(np.roll(rotations, -1, -1).reshape(-1, 4))).as_quat()
        points = scale * (rotation.apply(positions.reshape(-1, 3)) + 50)
        quats, points = np.roll(quats, 1, -1).reshape(rotations.shape), points.reshape(positions.shape)
        return world_to_local(clip.skeleton.parents, quats, points)

    rest, motion = apply_transform(*clip.skeleton.get_rest_transforms()), apply_transform(*clip.get_world_transforms())
    skeleton = replace(
        clip.skeleton, rest_rotations=rest[0], rest_positions=rest[1], tip_offsets=scale * clip.skeleton.tip_offsets
    )
    clip = replace(clip, skeleton=skeleton, rotations=motion[0], positions=motion[1], up_axis=None)
    assert is_mapped_correctly(clip, SAMPLE_RIG_MAPS[key])
    assert is_mapped_correctly(clip, SAMPLE_RIG_MAPS[key], anonymize=True)
