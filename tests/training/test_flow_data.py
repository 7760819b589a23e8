from dataclasses import replace

import numpy as np
import pytest
import torch

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.motion import rotations as rot
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.rig.features import CONDITION_COUNT, FLOW_CHANNELS, compute_flow_features, compute_part_mask
from motion_judge.rig.roles import ROLE_INDEX
from motion_judge.schema.config import Config
from motion_judge.training.data.dataset import TrainingTake, canonical_to_clip
from motion_judge.training.data.flow_dataset import deduplicate_takes, split_at_pops
from motion_judge.training.data.source_simulation import simulate_generation, simulate_joint_positions
from motion_judge.training.trainers.flows import compute_outlier_loss


@pytest.fixture(scope="module")
def walk():
    (analysis,) = analyze_clips([create_demo_clip(5, slide=False)], Config())
    clip = canonical_to_clip(analysis.joint_motion.canonical.resample_poses(), analysis.clip)
    return TrainingTake(clip, frozenset(analysis.rig.bones), True, "pack", False)


def rotate_joints(take, angle, frames=slice(None), joints=slice(None)):
    rotations = take.clip.rotations.copy()
    offset = rot.rotvec_to_quat(np.array([angle, 0.0, 0.0]))
    rotations[frames, joints] = rot.multiply_quats(rotations[frames, joints], offset)
    return take.replace_poses(rotations, take.clip.positions)


def compute_channel(take, channel, has_valid_steps=True):
    canonical = take.compute_canonical_motion()
    features = compute_flow_features(canonical, compute_part_mask(canonical, has_valid_steps=has_valid_steps))
    return features[:, FLOW_CHANNELS.index(channel)]


def test_contact_channels_ignore_the_floor_height_and_measure_foot_skate(walk):
    positions = walk.clip.positions.copy()
    positions[:, 0, 1] += 3
    positions[:, 0, 0] += 0.2 * np.arange(len(positions)) / 30
    skating = walk.replace_poses(walk.clip.rotations, positions)
    heights = compute_channel(walk, "left_foot.height")
    np.testing.assert_allclose(compute_channel(skating, "left_foot.height"), heights, atol=1e-4)
    assert heights.min() < 0.005 < 0.03 < heights.max()
    assert (
        compute_channel(walk, "left_foot.speed").min() < 0.01 < 0.04 < compute_channel(skating, "left_foot.speed").min()
    )


def test_contact_channels_are_zero_without_valid_steps(walk):
    assert not compute_channel(walk, "right_foot.speed", has_valid_steps=False).any()


def test_pop_is_cut_out_of_a_take(walk):
    assert [len(segment.clip) for segment in split_at_pops(walk)] == [len(walk.clip)]
    before, after = split_at_pops(rotate_joints(walk, 0.5, 70, ROLE_INDEX["left_hand"]))
    assert 60 < len(before.clip) < 70 < len(walk.clip) - len(after.clip) < 80


def test_copy_is_dropped_and_variant_shares_the_split(walk):
    copy, variant, other = (replace(rotate_joints(walk, angle), held_out=True) for angle in (0.01, 0.1, 0.6))
    takes = list(deduplicate_takes([walk, copy, variant, other]))
    assert [(take.clip, take.held_out) for take in takes] == [
        (walk.clip, False),
        (variant.clip, False),
        (other.clip, True),
    ]


def test_joint_position_simulation_keeps_the_knees_and_loses_the_twist(walk):
    simulated = simulate_joint_positions(walk, np.random.default_rng(0))
    assert walk.clip.has_twist and not simulated.clip.has_twist
    expected, actual = (compute_channel(take, "left_lower_leg.rotation.x") for take in (walk, simulated))
    np.testing.assert_allclose(actual, expected, atol=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_generation_simulation_makes_planted_feet_slide(walk, seed):
    generated = simulate_generation(walk, np.random.default_rng(seed))
    clean_speed, generated_speed = (
        np.percentile(compute_channel(take, "left_foot.speed"), 20) for take in (walk, generated)
    )
    assert generated_speed > clean_speed + 0.015


def test_outlier_loss_compares_with_mocap_of_the_same_energy():
    conditions = torch.ones(200, CONDITION_COUNT)
    conditions[:, 0] = torch.linspace(-1, 1, 100).repeat(2)
    mocap = 3 - conditions[:100, 0]  # spans 2 nats, so no constant boundary separates it from the outliers
    separated, overlapping = (compute_outlier_loss(torch.cat([mocap, mocap - gap]), conditions) for gap in (1.5, 0))
    assert separated < 0.05 and overlapping > 0.5
