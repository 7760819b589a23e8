import errno
import os
import shutil
from pathlib import Path

import pytest

from motion_judge import score_files
from motion_judge.batch import cache, inputs
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.profiles.manifest import load_profile
from testkit.gltf_files import clip_to_gltf


@pytest.fixture
def pop_read_names(monkeypatch):
    """Return a function that lists the names of the files read since its previous call."""
    names, read_clips = [], inputs.read_clips
    monkeypatch.setattr(
        inputs, "read_clips", lambda path, *arguments: names.append(path.name) or read_clips(path, *arguments)
    )
    return lambda: [names.pop(0) for _ in list(names)]


def list_cache_entries():
    return [path for path in (cache.get_cache_directory() / "results").iterdir() if path.name != "pruned"]


def test_rerun_reads_only_changed_content_regardless_of_mtime(pop_read_names, walk_contents):
    first_report = score_files("clips")
    assert pop_read_names() == ["slide.bvh", "sound.bvh"]
    Path("clips/sound.bvh").touch()
    assert (score_files("clips"), pop_read_names()) == (first_report, [])
    original_status = Path("clips/slide.bvh").stat()
    Path("clips/slide.bvh").write_bytes(walk_contents[0])
    os.utime("clips/slide.bvh", ns=(original_status.st_atime_ns, original_status.st_mtime_ns))
    assert (score_files("clips").exit_code, pop_read_names()) == (0, ["slide.bvh"])


def test_moved_library_hits_cache_unless_settings_depend_on_path(pop_read_names):
    score_files("clips")
    Path("clips").rename("wip")
    pop_read_names()
    assert ([clip.source for clip in score_files("wip").clips], pop_read_names()) == (
        ["wip/slide.bvh", "wip/sound.bvh"],
        [],
    )
    Path("motion-judge.toml").write_text('[[clips]]\nmatch = "wip/*"\nfail_on = "never"')
    assert score_files("wip").exit_code == 0
    Path("wip").rename("final")
    assert score_files("final").exit_code == 1


def test_cache_key_includes_settings_selection_profile_and_code(pop_read_names, monkeypatch):
    shutil.copytree(load_profile("humanoid")[0], "mine")
    for options in ({}, {"fail_on": "never"}, {"frames": (0, 80)}, {"cache": False}):
        score_files("clips/slide.bvh", profile="mine", **options)
        assert pop_read_names() == ["slide.bvh"], options
    with Path("mine/profile.json").open("a") as manifest:
        manifest.write("\n")
    score_files("clips/slide.bvh", profile="mine")
    monkeypatch.setattr(cache, "compute_code_version", lambda: "later")
    score_files("clips/slide.bvh", profile="mine")
    assert pop_read_names() == ["slide.bvh"] * 2


def test_changed_or_deleted_dependency_invalidates_cache(pop_read_names):
    clean, sliding = (clip_to_gltf(create_demo_clip(4, slide=slide)) for slide in (False, True))
    clean.save_file(Path("walk.gltf"), "walk.bin")
    Path("walk.bin").write_bytes(clean.data)
    assert [score_files("walk.gltf").exit_code for _ in range(2)] == [0, 0]
    assert pop_read_names() == ["walk.gltf"]
    Path("walk.bin").write_bytes(sliding.data)
    assert score_files("walk.gltf").exit_code == 1
    Path("walk.bin").unlink()
    assert "missing" in score_files("walk.gltf").clips[0].error


def test_file_modified_during_scoring_is_not_cached(monkeypatch, walk_contents):
    path, read_clips = Path("clips/slide.bvh"), inputs.read_clips
    with monkeypatch.context() as patch:
        patch.setattr(
            inputs, "read_clips", lambda *arguments: path.write_bytes(walk_contents[0]) and read_clips(*arguments)
        )
        assert score_files(path).exit_code == 0
    path.write_bytes(walk_contents[1])
    assert score_files(path).exit_code == 1


def test_interrupted_run_resumes_with_remaining_files(pop_read_names):
    def interrupt(fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score_files("clips", progress=interrupt)
    pop_read_names()
    assert (len(score_files("clips").clips), pop_read_names()) == (2, ["sound.bvh"])


def test_corrupted_entries_are_recomputed():
    first_report = score_files("clips")
    truncated_entry, modified_entry = list_cache_entries()
    truncated_entry.write_bytes(truncated_entry.read_bytes()[:100])
    modified_entry.write_bytes(modified_entry.read_bytes()[:-1] + b"?")
    assert score_files("clips") == first_report


def test_unwritable_cache_does_not_affect_results(run_cli, monkeypatch):
    expected = run_cli("score", "clips")
    monkeypatch.setenv("MOTION_JUDGE_CACHE", "clips/slide.bvh/cache")
    assert run_cli("score", "clips") == expected
    assert "cannot be written" in run_cli.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_preserves_results_and_leaves_no_partial_entry(monkeypatch):
    def write_partially(path, data):
        with path.open("wb") as file:
            file.write(data[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    expected = score_files("clips", cache=False)
    monkeypatch.setattr(Path, "write_bytes", write_partially)
    monkeypatch.setattr("tempfile.TemporaryFile", lambda buffering: Path("/dev/full").open("r+b", buffering))  # noqa: SIM115
    assert (score_files("clips"), list_cache_entries()) == (expected, [])


def test_pruning_removes_only_expired_entries():
    score_files("clips")
    (unrelated_file := list_cache_entries()[0].with_name("notes.txt")).write_text("mine")
    for path in unrelated_file.parent.iterdir():
        os.utime(path, (0, 0))
    score_files("clips/sound.bvh")
    assert len(list_cache_entries()) == 2
    assert unrelated_file.exists()
