"""The weight fixes, measured on joint positions without the checks' centre of mass."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.fixes.pipeline import fix_clip
from motion_judge.fixes.request import FixRequest
from motion_judge.schema.config import Config
from testkit.keyed_motion import KeyedRig
from tests.support.edits import make_envelope, rotate_bone, rotate_root
from tests.support.weight import IDLE, UNITS_PER_METER, get_position, make_knee_lock


def apply_fix(clip, check, **request):
    return fix_clip(clip, Config(preset="mocap"), FixRequest(checks=[check], **request), device="cpu")


def get_meters(clip, bone):
    return get_position(clip, bone) / UNITS_PER_METER


def measure_foot_shift(clip, fixed_clip):
    bones = "LeftFoot", "RightFoot"
    return max(np.abs(get_meters(fixed_clip, bone) - get_meters(clip, bone)).max() for bone in bones)


@pytest.mark.parametrize(
    ("flight_s", "gravity", "swerve", "expected"), [(1, 3, 0, 9.81), (0.5, 30, 0, 9.81), (0.75, 9.81, 0.4, 5)]
)
def test_flight_becomes_ballistic_between_its_takeoff_and_landing(flight_s, gravity, swerve, expected):
    clip = KeyedRig(IDLE).create_jump(flight_s, gravity, swerve=swerve)
    fixed_clip = fix_clip(clip, Config(gravity=expected), device="cpu").clip
    times = np.arange(len(clip)) / clip.fps
    is_flying = (times > 1) & (times < 1 + flight_s)
    hips = get_position(fixed_clip, "Hips")[is_flying]
    assert -2 * np.polyfit(times[is_flying], hips[:, 1], 2)[0] == pytest.approx(expected, rel=0.1)
    assert np.ptp(hips[:, 0]) < 0.02
    is_grounded = np.convolve(is_flying, np.ones(3), "same") == 0
    assert np.abs(get_position(fixed_clip, "LeftFoot") - get_position(clip, "LeftFoot"))[is_grounded].max() < 0.003


def test_hips_move_over_planted_feet():
    degrees = 35 * make_envelope(IDLE, 5, len(IDLE) - 5, ramp_frames=25)[:, None]
    clip = rotate_root(IDLE, Rotation.from_euler("x", degrees, degrees=True), get_position(IDLE, "LeftFoot")[0])
    clip = rotate_bone(rotate_bone(clip, "LeftFoot", degrees * [-1, 0, 0]), "RightFoot", degrees * [-1, 0, 0])
    result = apply_fix(clip, "balance")
    toes = get_meters(clip, "LeftToeBase")[60, 2]
    # The mean of these joints is within a few centimetres of the centre of mass.
    before, after = (
        np.mean([get_meters(version, bone)[:, 2] for bone in ("LeftLeg", "Hips", "Spine1", "Neck")], axis=0)
        for version in (clip, result.clip)
    )
    assert before[60] > toes + 0.3
    assert after.max() < toes + 0.06
    assert measure_foot_shift(clip, result.clip) < 0.003


def test_locked_knee_stays_bent_and_moves_more_slowly():
    clip = make_knee_lock(ramp_s=0.125)
    fixed_clip = apply_fix(clip, "overextension").clip
    before, after = (
        np.degrees(Rotation.from_quat(version.rotations[:, index], scalar_first=True).magnitude())
        for version in (clip, fixed_clip)
        for index in [clip.skeleton.names.index("LeftLeg")]
    )
    assert before.min() < 1
    assert 18 < after.min() < 30
    assert np.abs(np.diff(after)).max() < 0.9 * np.abs(np.diff(before)).max()
    assert measure_foot_shift(clip, fixed_clip) < 0.003


@pytest.mark.parametrize("check", ["gravity", "balance"])
def test_forced_fix_leaves_a_balanced_stance(check):
    fixed_clip = apply_fix(IDLE, check, force=True).clip
    np.testing.assert_allclose(get_meters(fixed_clip, "Hips"), get_meters(IDLE, "Hips"), atol=0.005)
