import numpy as np
import pytest
from numpy.testing import assert_allclose

from motion_judge.motion import rotations as rot
from motion_judge.motion.procedural_walk import SLIDE_BONE, SLIDE_CM, SLIDE_FRAMES, create_demo_clip


def get_bone_positions(clip, bone):
    return clip.get_world_transforms([clip.skeleton.names.index(bone)])[1][:, 0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("side", ["Left", "Right"])
def test_clean_walk_has_static_foot_contacts_and_flexed_knees(seed, side):
    clip = create_demo_clip(30, slide=False, seed=seed)
    ball = get_bone_positions(clip, f"{side}ToeBase")
    is_contact = (ball[1:, 1] < 2.001) & (ball[:-1, 1] < 2.001)
    assert 0.4 < is_contact.mean() < 0.6
    assert rot.compute_norm(np.diff(ball, axis=0))[is_contact].max() < 0.1
    assert ball[:, 1].min() > 1.99
    knee = np.degrees(rot.quat_to_rotvec(clip.rotations[:, clip.skeleton.names.index(f"{side}Leg")])[:, 0])
    assert knee.min() > 4
    assert 55 < knee.max() < 75


@pytest.mark.parametrize("slide", [False, True])
def test_joint_velocities_are_continuous(slide):
    """A velocity discontinuity would make the peak acceleration proportional to the frame rate."""
    peak_at_120_fps, peak_at_360_fps = (
        rot.compute_norm(np.diff(create_demo_clip(5, fps, slide).get_world_transforms()[1], 2, axis=0)).max() * fps**2
        for fps in (120, 360)
    )
    assert peak_at_360_fps < 1.5 * peak_at_120_fps


def test_slide_matches_declared_distance_and_frames():
    first, last = SLIDE_FRAMES
    gap = rot.compute_norm(
        get_bone_positions(create_demo_clip(), SLIDE_BONE)
        - get_bone_positions(create_demo_clip(slide=False), SLIDE_BONE)
    )
    assert_allclose(gap[: first + 1], 0, atol=0.01)
    assert gap[last] == pytest.approx(SLIDE_CM, abs=0.01)
    assert_allclose(gap[last + 20 :], 0, atol=0.01)
    assert_allclose(get_bone_positions(create_demo_clip(), "LeftToeBase")[first + 1 : last + 1, 1], 2, atol=0.01)


def test_motion_depends_on_seed_but_not_on_frame_rate_or_duration():
    walk = create_demo_clip(3).get_world_transforms()[1]
    assert_allclose(create_demo_clip(8, 120).get_world_transforms()[1][:360:4], walk, atol=1e-3)
    assert np.abs(create_demo_clip(3, seed=1).get_world_transforms()[1] - walk).max() > 1
