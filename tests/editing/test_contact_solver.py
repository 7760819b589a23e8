"""Tests of the contact solver, measured on the joint positions of the corrected clip."""

import numpy as np

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.editing.contact_solver import ContactConstraints, solve_contacts
from motion_judge.editing.correction import compute_correction
from motion_judge.editing.editable_rig import create_editable_rig
from motion_judge.motion.intervals import Interval
from motion_judge.schema.config import Config
from tests.support.edits import make_idle, rotate_bone, select_frames, translate_root

FRAME_COUNT = 60
STANDING = select_frames(make_idle(), np.zeros(FRAME_COUNT, int))
SWAY = np.sin(np.linspace(0, 2 * np.pi, FRAME_COUNT))[:, None]
BOTH_LIMBS = np.ones((FRAME_COUNT, 2), bool)


def solve_clip(clip, **constraints):
    (analysis,) = analyze_clips([clip], Config(loop=False))
    rig = create_editable_rig(analysis)
    result = solve_contacts(analysis, rig, ContactConstraints(BOTH_LIMBS, np.ones(FRAME_COUNT), **constraints))
    return compute_correction(analysis, rig, result.editable_rig).apply_to_clip(clip), result.unmet


def get_path(clip, bone):
    return clip.get_world_transforms([clip.skeleton.names.index(bone)])[1][:, 0]


def test_feet_are_held_under_pinned_hips():
    clip = translate_root(STANDING, SWAY * [6, 0, 0])
    solved, unmet = solve_clip(clip, hip_weights=1e3)
    assert np.ptp(get_path(solved, "LeftToeBase")[2:-2], axis=0).max() < 0.3 and unmet == []
    np.testing.assert_allclose(get_path(solved, "Hips")[:, ::2], get_path(clip, "Hips")[:, ::2], atol=0.05)


def test_hands_in_contact_are_held():
    clip = rotate_bone(rotate_bone(STANDING, "LeftForeArm", [0, -70, 0]), "RightForeArm", [0, 70, 0])
    clip = rotate_bone(clip, "Spine", SWAY * [0, 0, 5])
    solved, _ = solve_clip(clip, hand_mask=BOTH_LIMBS)
    before, after = (np.ptp(get_path(version, "LeftHand")[2:-2, ::2], axis=0).max() for version in (clip, solved))
    assert before > 1 and after < 0.1 * before


def test_soles_reach_their_target_height():
    clip = translate_root(STANDING, SWAY * [0, 5, 0])
    solved, unmet = solve_clip(clip, sole_heights=np.zeros((FRAME_COUNT, 2)))
    assert np.ptp(get_path(solved, "LeftFoot")[:, 1]) < 0.5 and unmet == []


def test_samples_outside_bounds_are_unchanged():
    clip = translate_root(STANDING, SWAY * [6, 0, 0])
    solved, _ = solve_clip(clip, bounds=Interval(20, 40))
    distances = np.linalg.norm(get_path(solved, "LeftFoot") - get_path(clip, "LeftFoot"), axis=1)
    assert distances[20:41].max() > 0.5 and np.r_[distances[:20], distances[41:]].max() < 0.01


def test_contact_out_of_reach_is_reported():
    clip = translate_root(STANDING, np.linspace(0, 1, FRAME_COUNT)[:, None] * [0, 0, 300])
    _, unmet = solve_clip(clip, hip_weights=1e3)
    assert {constraint.foot for constraint in unmet} == {0, 1} and unmet[0].distance > 0.5
