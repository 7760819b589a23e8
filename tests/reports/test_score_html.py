"""The HTML report, in headless Chromium."""

from dataclasses import replace

import numpy as np

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.cli import main
from motion_judge.formats.bvh import write_bvh
from motion_judge.motion.procedural_walk import SLIDE_BONE, SLIDE_FRAMES, create_demo_clip
from motion_judge.reports.playback import create_playback
from motion_judge.reports.result_set import BatchResults
from motion_judge.reports.score_html import write_html
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult, Finding
from testkit.gltf_files import clip_to_gltf
from tests.support.browser import browser, open_page  # noqa: F401
from tests.support.edits import make_walk, rotate_bone, scale_clip

NAME = "</script><img src=x onerror=alert(1)>&amp;歩く"
GET_JOINT_POSITION_JS = """([index, bone, sample]) => {
    const skeleton = player.skeletons[index];
    return skeleton.getPosition(skeleton.bones.indexOf(bone), sample);
}"""


def capture_canvas(page):
    return page.evaluate("document.getElementById('stage').toDataURL()")


def test_player_shows_motion_seeks_to_finding_and_escapes_names(tmp_path, open_page):  # noqa: F811
    clip = create_demo_clip(5)
    clip_to_gltf(clip, NAME).save_file(tmp_path / "slide.glb")
    write_bvh(make_walk(), tmp_path / "a_sound.bvh")
    assert main(["score", str(tmp_path)]) == 1  # the cache now has results without playback
    assert main(["score", str(tmp_path), "--html", str(tmp_path / "report.html")]) == 1
    page = open_page(tmp_path / "report.html")
    page.wait_for_selector("#findings button")
    assert page.inner_text("#name").endswith(NAME)
    initial_image = capture_canvas(page)
    frame = page.evaluate("() => (document.querySelector('#findings button').click(), Math.round(player.frame))")
    assert SLIDE_FRAMES[0] - 15 <= frame <= SLIDE_FRAMES[1]
    page.locator("#frame", has_not_text=str(frame)).wait_for()
    assert capture_canvas(page) != initial_image
    foot = clip.get_world_transforms([clip.skeleton.names.index(SLIDE_BONE)])[1][:, 0]
    played_positions = np.array([page.evaluate(GET_JOINT_POSITION_JS, [0, SLIDE_BONE, sample]) for sample in (0, 149)])
    np.testing.assert_allclose(85 * (played_positions[1] - played_positions[0]), foot[149] - foot[0], atol=0.5)
    page.locator("#scroller").press("ArrowDown")
    page.locator("#name", has_text="a_sound").wait_for()
    assert "Nothing was found" in page.inner_text("#remarks")


def test_comparison_aligns_source_in_time_and_scale(tmp_path, open_page):  # noqa: F811
    write_bvh(scale_clip(make_walk(fps=60), 0.01), source := tmp_path / "source.bvh")
    write_bvh(replace(make_walk(), fps=24.0), target := tmp_path / "target.bvh")
    assert main(["compare", str(source), str(target), "--html", str(tmp_path / "report.html")]) == 1
    page = open_page(tmp_path / "report.html")
    page.wait_for_selector("#findings button")
    assert "frames were copied one for one" in page.inner_text("#findings")
    np.testing.assert_allclose(
        *(page.evaluate(GET_JOINT_POSITION_JS, [skeleton, "LeftHand", 120]) for skeleton in (0, 1)), atol=0.02
    )


def test_table_of_2000_clips_sorts_filters_and_virtualizes_rows(tmp_path, open_page):  # noqa: F811
    clips = [
        ClipResult(source=f"take{index}.bvh", score=index * 7 % 2000 / 20, passed=index != 1234)
        for index in range(2000)
    ]
    write_html(BatchResults(clips, notes=[NAME]), tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    names = page.locator("#rows .name")
    assert (names.first.inner_text(), page.inner_text("#notes")) == ("take1234.bvh", NAME)
    for expected_index in (0, 857):
        page.click("th:has-text('Score')")
        assert names.first.inner_text() == f"take{expected_index}.bvh"
    page.click("th:has-text('Clip')")
    page.evaluate("document.getElementById('scroller').scrollTop = 1e6")
    page.click("#rows :text('take1999.bvh')")
    page.locator("#name", has_text="take1999").wait_for()
    assert names.count() < 100
    page.fill("#search", "TAKE199")
    assert names.count() == 11


def create_finding(check, severity="error", start=0, end=0, bones=("Hips",)):
    return Finding(check=check, severity=severity, start=start, end=end, bones=bones, value=1, unit="", message="text")


def write_report(path, clip, findings_by_source):
    """Write a report in which each source plays the first 150 frames of `clip`, whose heat peaks on frame 90."""
    heat = {"body": [0.9 if frame == 90 else 0.4 for frame in range(150)]}
    results = [
        ClipResult(source=source, fps=30, first_frame=0, last_frame=149, heat=heat, findings=findings)
        for source, findings in findings_by_source.items()
    ]
    for result in results:
        result.passed = all(finding.severity != "error" for finding in result.findings)
    write_html(BatchResults(results, [create_playback(analyze_clips([clip], Config())[0])] * len(results)), path)
    return path


def test_finding_plays_from_its_worst_frame_and_a_seam_wraps(tmp_path, open_page):  # noqa: F811
    jitter = create_finding("jitter", start=10, end=140).model_copy(update={"peak": 50})
    findings = [jitter] * 30 + [create_finding("loop_seam", start=149, end=149)]
    page = open_page(write_report(tmp_path / "report.html", make_walk(5), {"a.bvh": findings, "b.bvh": findings}))
    page.wait_for_selector("#findings button")
    assert (
        page.evaluate("() => (document.querySelector('#findings button').click(), player.frame)") == 40
    )  # a third of a second earlier
    page.click("#findings button:last-child")
    assert page.locator("#stage").bounding_box()["y"] > 0
    page.evaluate("""() => {
        const seek = player.seek;
        window.playedFrames = [];
        player.seek = (frame) => (playedFrames.push(frame), seek.call(player, frame));
    }""")
    page.wait_for_function("() => playedFrames.some((frame, i) => frame === 0 && playedFrames[i - 1] > 145)")
    assert not [frame for frame in page.evaluate("playedFrames") if 20 < frame < 130]
    assert page.evaluate("getElement('details').scrollTop") > 0
    page.keyboard.press("ArrowDown")
    page.locator("#name", has_text="b.bvh").wait_for()
    assert page.evaluate("getElement('details').scrollTop") == 0


def test_filters_keep_the_selection_and_keys_work_in_any_control(tmp_path, open_page):  # noqa: F811
    checks = ("ground_penetration", "self_intersection", "foot_skate")
    findings = {
        "a_pack_with_a_long_name/and_a_subdirectory/a.bvh": [create_finding(check) for check in checks],
        "b.bvh": [create_finding("foot_skate", "warning")],
        "c.bvh": [],
    }
    page = open_page(write_report(tmp_path / "report.html", make_walk(5), findings))
    page.click("#rows :text('with warnings')")
    page.select_option("#check-filter", "foot_skate")
    assert page.locator("#rows .name").all_inner_texts() == ["a.bvh", "b.bvh"]
    assert page.inner_text("#rows [aria-selected=true] .name") == "b.bvh"
    page.click("th:has-text('FMD')")
    assert page.evaluate(
        "[...document.querySelectorAll('th, td')].every((cell) => cell.scrollWidth <= cell.clientWidth)"
    )
    page.select_option("#state-filter", "failed")
    page.locator("#name", has_text="a.bvh").wait_for()
    for index, control in enumerate(("#search", "#state-filter", "#findings button", "#back")):
        page.press(control, "ArrowRight")
        assert page.inner_text("#frame") == str(index + 1)
    for expected_label in ("Pause", "Play"):
        page.press("#play", "Space")
        assert page.inner_text("#play") == expected_label


def test_constant_twist_is_drawn_and_labels_do_not_overlap(tmp_path, open_page):  # noqa: F811
    walk = make_walk(5)
    finding = create_finding("jitter", bones=walk.skeleton.names)
    forward_axes = []
    for name, clip in (("clean", walk), ("twisted", rotate_bone(walk, "Head", np.tile([0, 180, 0], (150, 1))))):
        page = open_page(write_report(tmp_path / f"{name}.html", clip, {"a.bvh": [finding]}))
        page.wait_for_selector("#findings button")
        forward_axes.append(
            page.evaluate("player.skeletons[0].getAxes(player.skeletons[0].bones.indexOf('Head'), 0)[2]")
        )
    assert np.dot(*forward_axes) < -0.9
    labels = page.evaluate("""() => {
        let result;
        drawLabels = (context, labels) => (result = labels);
        document.querySelector("#findings button").click();
        return result;
    }""")
    assert sorted(label["name"] for label in labels) == sorted(page.evaluate("player.skeletons[0].bones"))
    for is_right_side in (False, True):
        assert np.diff(sorted(label["y"] for label in labels if label["isRightSide"] == is_right_side)).min() > 13
