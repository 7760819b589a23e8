"""Tests of the contact estimate, against the frames in which the clean demo walk's toes are at rest."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.motion.resampling import resample_clip
from motion_judge.schema.config import Config
from tests.support.edits import make_idle, make_walk, rotate_root, score_clip, select_frames, translate_root

WALK = make_walk(4)


def estimate_clip(clip):
    return estimate_contacts(analyze_clips([clip], Config())[0])


def test_walk_contacts_cover_toe_rest_and_exclude_swing():
    toes = WALK.get_world_transforms([WALK.skeleton.names.index(f"{side}ToeBase") for side in ("Left", "Right")])[1]
    speeds_cm_s = np.linalg.norm(np.gradient(toes, axis=0), axis=2) * WALK.fps
    estimate = estimate_clip(WALK)
    assert estimate.ball_mask[speeds_cm_s < 2].mean() > 0.97
    assert estimate.foot_mask[speeds_cm_s > 150].mean() < 0.03
    assert (estimate.ball_mask & ~estimate.heel_mask).any() and not estimate.hand_mask.any()


@pytest.mark.parametrize("velocity_cm_s", [(50, 0, 0), (0, 0, -50)])
def test_contacts_do_not_depend_on_drift(velocity_cm_s):
    drifting = translate_root(WALK, np.arange(len(WALK))[:, None] / WALK.fps * velocity_cm_s)
    assert (estimate_clip(drifting).foot_mask == estimate_clip(WALK).foot_mask).mean() > 0.92


def test_contacts_do_not_depend_on_frame_rate():
    foot_mask = estimate_clip(resample_clip(WALK, 120)).foot_mask[::4]
    assert (foot_mask == estimate_clip(WALK).foot_mask[: len(foot_mask)]).mean() > 0.95


def test_slow_jump_with_flat_feet_has_no_contact():
    clip = make_idle()
    seconds = (np.arange(len(clip)) - 60) / clip.fps
    heights = np.maximum(36 * (1 - (seconds / 0.5) ** 2), 0)
    path = np.column_stack([0 * heights, heights, 90 * np.clip(seconds, -0.5, 0.5)])
    foot_mask = estimate_clip(translate_root(clip, path)).foot_mask
    assert not foot_mask[heights > 10].any() and foot_mask[np.abs(seconds) > 0.7].all()


def test_report_lists_contacts_in_source_frames():
    contacts = score_clip(replace(make_idle(), first_frame=10)).contacts
    assert contacts["left_foot"] == contacts["right_heel"] == [(10, 9 + len(make_idle()))]
    assert contacts["left_hand"] == contacts["right_knee"] == contacts["seat"] == []


def test_contacts_setting_decides_the_findings_and_the_reported_contacts():
    clip = replace(create_demo_clip(), first_frame=100)
    detected = score_clip(clip)
    (skate,) = (finding for finding in detected.findings if finding.check == "foot_skate")
    ranges = [
        (first, last) for first, last in detected.contacts["left_foot"] if last < skate.start or first > skate.end
    ]
    corrected = score_clip(clip, contacts={"LeftFoot": ranges, "Head": []})
    assert corrected.contacts["left_foot"] == ranges != detected.contacts["left_foot"]
    assert corrected.contacts["right_foot"] == detected.contacts["right_foot"]
    assert "foot_skate" not in {finding.check for finding in corrected.findings} and corrected.score > detected.score
    ((first, last),) = set(detected.contacts["left_foot"]) - set(ranges)
    assert corrected.notes == [
        "The contacts setting was not used for Head: it needs a foot bone.",
        f"The contacts setting removes {(last - first + 1) / clip.fps:.2f} s of the detected contacts of LeftFoot, "
        f"within frames {first} to {last}. Foot skate is not checked there.",
    ]
    assert not score_clip(clip, contacts={"LeftFoot": detected.contacts["left_foot"]}).notes


def test_lying_body_rests_on_its_seat():
    lying = replace(rotate_root(make_idle(), Rotation.from_euler("x", -90, degrees=True)), up_axis="y")
    assert score_clip(translate_root(lying, np.array([0, 12, 0])), up="y").contacts["seat"]


def test_airborne_clip_has_no_contacts():
    assert score_clip(WALK, airborne=True).contacts == {}


@pytest.mark.parametrize("frame_count", [1, 2, 3])
def test_clip_shorter_than_network_input_is_estimated(frame_count):
    assert estimate_clip(select_frames(WALK, np.arange(frame_count))).foot_mask.shape == (frame_count, 2)
