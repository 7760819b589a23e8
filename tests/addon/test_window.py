"""End-to-end tests in a Blender window, with simulated clicks, on held-out mocap with an injected foot slide."""

import dataclasses
import json
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from motion_judge.cli import main
from motion_judge.formats.bvh import read_bvh, write_bvh
from motion_judge.rig.mapping.mapper import map_rig
from testkit import gui_driver
from testkit.blender_runtimes import BLENDER_APP, needs_blender_app

pytestmark = needs_blender_app
SLIDE_FRAMES = (101, 130)  # Blender's frames
RULER_HEIGHT = 23  # pixels


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("window")


@pytest.fixture(scope="module")
def observations(profile, data, directory):
    """Run window_script on a stationary bow whose root is translated by half a leg length over `SLIDE_FRAMES`."""
    clip = read_bvh(data / "test" / "bandai" / "dataset-1_bow_normal_001.bvh")
    bones = map_rig(clip).bones
    hip, foot = clip.get_world_transforms([bones["left_upper_leg"], bones["left_foot"]])[1][0]
    positions = clip.positions.copy()
    positions[:, 0, 0] += np.interp(np.arange(len(clip)) + 1, SLIDE_FRAMES, (0, np.linalg.norm(hip - foot) / 2))
    write_bvh(dataclasses.replace(clip, positions=positions), directory / "slide.bvh")
    return gui_driver.run_window_script(BLENDER_APP.executable, profile, "tests.addon.inside.window_script", directory)


def load_editor_pixels(directory, observations, name):
    """Return the editor's RGB pixels (height, width, 3) in screenshot `name`, and the frame of each column."""
    (left, _, right, _), (zero, hundred) = observations[name]["box"], observations[name]["frame_x"]
    pixels = np.asarray(Image.open(directory / f"{name}.png").convert("RGB").crop(observations[name]["box"]), dtype=int)
    return pixels, (np.arange(left, right) - zero) * 100 / (hundred - zero)


def is_blue(pixels):
    return (pixels[..., 2] > pixels[..., 1] + 25) & (pixels[..., 2] > pixels[..., 0] + 15)


def is_hot(pixels):
    return (pixels[..., 0] > 170) & (pixels[..., 0] > pixels[..., 2] + 50)


def find_lane_rows(pixels, frames, clip):
    """Return the indices of the pixel rows that have colour map colours, including blue, along the whole clip."""
    inside = pixels[:, (frames > clip["first_frame"]) & (frames < clip["last_frame"])]
    coloured = np.ptp(inside, axis=-1) > 25
    is_lane = (coloured.mean(axis=1) > 0.85) & (is_blue(inside).mean(axis=1) > 0.2)
    return np.flatnonzero(is_lane[:-3] & is_lane[3:])  # not the Graph Editor's thin cursor line


def summarize_findings(clip, shift=0):
    return sorted(
        (finding["check"], finding["severity"], finding["start"] + shift, finding["end"] + shift)
        for finding in clip["findings"]
    )


def test_score_marks_the_slide_and_keeps_the_users_marker(observations):
    assert not observations["has_torch"] and observations["clip"]["device"] == "cpu (onnxruntime)"
    (user_marker, *generated_markers) = observations["markers"]
    assert user_marker == [3, "mine"]
    assert generated_markers and all(
        name.startswith("Skate") and abs(frame - SLIDE_FRAMES[0]) <= 5 for frame, name in generated_markers
    )
    assert not observations["clip"]["passed"]


def test_frame_mode_and_unkeyed_pose_are_preserved(observations):
    assert observations["preserved_state"] == [2, "POSE", 1.25, 1]


def test_backend_starts_with_the_panel_and_cancel_stops_a_task(observations):
    assert observations["backend_prestarted"] and observations["started"] and observations["cancelled"]


@pytest.mark.parametrize("event", ["undo", "delete", "load"])
def test_interruption_stops_the_task_and_removes_the_temporary_scene(observations, event):
    assert observations[f"after_{event}"] == [1, True]


def test_next_shortcut_goes_to_a_finding_frames_the_character_and_selects_its_bones(observations):
    index, frame, selected = observations["jumped"]
    finding = observations["clip"]["findings"][index]
    assert index >= 0 and finding["start"] <= frame <= finding["end"] and sorted(selected) == sorted(finding["bones"])
    assert observations["view_offset"] < 1.5  # metres from the root; the view was 50 m away


def test_shortcuts_do_not_shadow_the_default_keymap(observations):
    assert observations["default_bindings"] == []


def test_viewport_strip_shows_the_heat_and_scrubs(observations, directory):
    image = Image.open(directory / "after.png").convert("RGB")
    clean, sliding = (np.array(image.getpixel(tuple(position))) for position in observations["strip_pixels"])
    assert is_blue(clean) and is_hot(sliding) and observations["scrubbed_frame"] == 115


def test_contact_bars_are_resized_moved_added_and_removed_only_in_their_mode(observations):
    resized, moved, added, removed, undone, after_exit = observations["contacts"]
    assert (resized, moved, removed) == ([[20, 50]], [[30, 60]], [[80, 90]])
    assert added == undone == after_exit == [[30, 60], [80, 90]]


def test_ghost_is_drawn_after_a_fix(observations, directory):
    for name, is_expected in (("after", False), ("after_fix", True)):
        red, green, blue = np.asarray(Image.open(directory / f"{name}.png").convert("RGB"), dtype=int).T
        assert (((green > 200) & (red < 150) & (blue > 100) & (blue < 170)).sum() > 300) == is_expected


def test_click_in_the_action_list_switches_both_the_viewport_and_the_panel(observations):
    assert observations["switched"] == ["slide", "slide"]


@pytest.mark.parametrize("name", ["graph", "short"])
def test_lane_is_confined_to_the_ruler(observations, directory, name):
    rows = find_lane_rows(*load_editor_pixels(directory, observations, name), observations["clip"])
    assert 0 < rows[-1] + 3 <= RULER_HEIGHT


def test_fix_finding_removes_the_slide_and_its_heat_in_a_working_copy(observations, directory):
    assert (
        observations["fixed"] == ["slide fixed", []]
        and observations["score_after"] > observations["clip"]["score"] + 20
    )
    pixels, frames = load_editor_pixels(directory, observations, "after_fix")
    heat = pixels[find_lane_rows(pixels, frames, observations["clip"])[1]]
    assert is_hot(heat[(frames > SLIDE_FRAMES[0]) & (frames < SLIDE_FRAMES[1])]).mean() < 0.1


def test_results_follow_undo_live_edits_and_a_reload(observations):
    assert observations["undone"] == observations["reverted"] == observations["reloaded"] == ["slide", ["foot_skate"]]
    assert observations["popped"] == ["slide", ["foot_skate", "pop"]]


@pytest.mark.parametrize("name", ["after", "zoomed", "large", "graph", "nla", "short"])
def test_heat_lane_is_hot_over_the_slide(observations, directory, name):
    pixels, frames = load_editor_pixels(directory, observations, name)
    rows = find_lane_rows(pixels, frames, observations["clip"])
    heat = pixels[rows[1]]
    assert is_hot(heat[(frames > SLIDE_FRAMES[0] + 5) & (frames < SLIDE_FRAMES[1] - 5)]).mean() > 0.9
    assert is_hot(heat[(frames > 10) & (frames < SLIDE_FRAMES[0] - 20)]).mean() < 0.1


def test_heatmap_covers_neither_ruler_nor_keys(observations, directory):
    (before, frames), (after, _) = (load_editor_pixels(directory, observations, name) for name in ("before", "after"))
    assert not len(find_lane_rows(before, frames, observations["clip"]))
    first_lane_row = find_lane_rows(after, frames, observations["clip"])[0]
    key_rows = np.flatnonzero(is_hot(before).mean(axis=1) > 0.1)
    assert len(key_rows) and key_rows[-1] < first_lane_row
    assert (before[:first_lane_row] != after[:first_lane_row]).any(axis=-1).mean() < 0.002  # a marker's dashed line


def test_no_traceback_is_printed_and_the_backend_exits_with_blender(observations, directory):
    assert "Traceback" not in (directory / "blender.log").read_text()
    status, deadline = Path(f"/proc/{observations['backend']}/status"), time.monotonic() + 10
    while status.exists() and "zombie" not in status.read_text():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def run_blender(profile, directory, *arguments):
    command = [BLENDER_APP.executable, "-b", *arguments]
    return subprocess.run(
        command, env=gui_driver.make_profile_environment(profile), cwd=directory, capture_output=True, text=True
    )


def test_panel_blender_command_and_cli_agree(observations, profile, directory):
    process = run_blender(profile, directory, "slide.blend", "-c", "motion_judge", "score", "--json", "open.json")
    assert process.returncode == 1, process.stderr
    assert main(["score", str(directory / "slide.blend"), "--json", str(directory / "blend.json")]) == 1
    assert main(["score", str(directory / "slide.bvh"), "--json", str(directory / "bvh.json")]) == 1
    for name, shift, tolerance in (("open", 0, 0.2), ("blend", 0, 0.2), ("bvh", 1, 2)):
        (clip,) = json.loads((directory / f"{name}.json").read_text())["clips"]
        assert summarize_findings(clip, shift) == summarize_findings(observations["clip"]), name
        assert clip["score"] == pytest.approx(observations["clip"]["score"], abs=tolerance), name


def test_blender_command_exit_codes(observations, profile, directory):
    (directory / "notes.fbx").write_text("not motion")
    for code, text, arguments in (
        (0, "foot_skate", ["slide.blend", "-c", "motion_judge", "score", "--fail-on", "never"]),
        (2, "notes.fbx", ["-c", "motion_judge", "score", "notes.fbx"]),
        (2, "PATH", ["-c", "motion_judge", "score"]),
    ):
        process = run_blender(profile, directory, *arguments)
        assert process.returncode == code, process.stderr
        assert text in process.stdout + process.stderr and "Traceback" not in process.stdout + process.stderr
