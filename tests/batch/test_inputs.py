"""File discovery, config matching, and the loader that all commands share."""

import json
from pathlib import Path

import numpy as np
import pytest

from motion_judge import fix_files, score_files
from motion_judge.batch.inputs import find_files
from motion_judge.cli import main
from motion_judge.motion.procedural_walk import create_demo_clip
from testkit.gltf_files import clip_to_gltf


@pytest.mark.parametrize("pattern", ["clips", "clips/**/*.bvh", "clips/**"])
def test_linked_directories_are_followed_once_despite_cycles(pattern):
    for name in ("external/a.bvh", "clips/v2/b.bvh", "unrelated.bvh"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    links = {"clips/shared": "external", "clips/latest": "clips/v2", "clips/up": "."}
    for link, target in (links | {"external/back": "clips", "external/again": "external"}).items():
        Path(link).symlink_to(Path(target).absolute())
    expected = ["clips/shared/a.bvh", "clips/slide.bvh", "clips/sound.bvh", "clips/v2/b.bvh"]
    assert sorted(find_files([pattern])) == list(map(Path, expected))


@pytest.mark.parametrize(
    ("pattern", "is_match"),
    [
        ("swim_*", False),
        ("swim_project/*", False),
        ("cutscenes/hit [1].bvh", True),
        (r"cutscenes\hit [1].bvh", True),
        ("./swim_set/*", True),
        ("HIT [1]*", True),
        ("h[aeiou]t*.bvh", True),
    ],
)
def test_match_does_not_depend_on_how_the_path_is_typed(pattern, is_match, walk_contents, monkeypatch):
    path = Path("swim_project/swim_set/cutscenes/hit [1].bvh").absolute()
    path.parent.mkdir(parents=True)
    path.write_bytes(walk_contents[1])
    Path("swim_project/motion-judge.toml").write_text(f"[[clips]]\nmatch = '{pattern}'\nairborne = true")
    for directory in path.parents[:4]:
        monkeypatch.chdir(directory)
        for typed_path in (path, path.relative_to(directory)):
            report = score_files(typed_path)
            assert report.clips[0].passed == is_match
            assert report.notes == [f'No clip of this run matches "{pattern}" in motion-judge.toml.'] * (not is_match)


def test_cached_result_is_not_shared_by_files_that_different_tables_match(walk_contents):
    Path("other").mkdir()
    Path("other/slide.bvh").write_bytes(walk_contents[1])
    Path("motion-judge.toml").write_text("[[clips]]\nmatch = 'other/*'\nairborne = true")
    assert [score_files(f"{name}/slide.bvh").clips[0].passed for name in ("clips", "other")] == [False, True]


@pytest.mark.parametrize(("times", "value"), [([0, 1], np.nan), ([1, 0], 0)], ids=["values", "times"])
def test_one_bad_action_does_not_stop_score_fix_or_export(times, value):
    pack = clip_to_gltf(create_demo_clip(4)).add_animation("bad", (0, "translation", times, np.full((2, 3), value)))
    pack.json["animations"].append({**pack.json["animations"][0], "name": "stroll"})
    pack.save_file(Path("pack.glb"))
    expected_actions = ["walk", "stroll", "bad"]
    assert [clip.action for clip in score_files("pack.glb").clips] == expected_actions
    report = fix_files("pack.glb", "fixed.glb")
    assert {clip.action: clip.status for clip in report.clips} == {"walk": "fixed", "stroll": "fixed", "bad": "refused"}
    assert [clip.passed for clip in score_files("fixed.glb").clips] == [True, True, False]
    assert (report.exit_code, main(["export", "pack.glb", "-o", "windows.npz"])) == (2, 2)
    with np.load("windows.npz") as arrays:
        assert set(arrays["action"]) == {"walk", "stroll"}


def test_animation_pointer_channels_are_scored_and_fixed_like_plain_ones():
    gltf = clip_to_gltf(create_demo_clip(4))
    gltf.save_file(Path("plain.gltf"))
    channels = gltf.json["animations"][0]["channels"]
    for channel in channels:
        pointer = "/nodes/{node}/{path}".format(**channel["target"])
        channel["target"] = {"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": pointer}}}
    node_result, pointer_result = score_files("plain.gltf", gltf.save_file(Path("pointer.gltf"))).clips
    assert node_result.findings and (pointer_result.score, pointer_result.findings) == (
        node_result.score,
        node_result.findings,
    )
    assert fix_files("pointer.gltf", "fixed.gltf").exit_code == 0
    assert json.loads(Path("fixed.gltf").read_text())["animations"][0]["channels"] == channels


def test_git_lfs_pointer_in_place_of_a_buffer_is_named():
    clip_to_gltf(create_demo_clip(1)).save_file(Path("walk.gltf"), uri="keys.bin")
    Path("keys.bin").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    assert "'keys.bin' is a Git LFS pointer" in score_files("walk.gltf").clips[0].error
