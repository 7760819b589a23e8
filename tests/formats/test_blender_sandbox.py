"""A child Blender that can access only part of the file system, like a Flatpak, snap or chroot one."""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from motion_judge import fix_files
from motion_judge.common.errors import JudgeError, SetupError
from motion_judge.formats.blender import process
from motion_judge.formats.registry import read_clips
from motion_judge.formats.selection import Selection
from testkit.blender_runtimes import BLENDER_APP, BPY_MODULES, REPOSITORY_ROOT, needs_blender_app, needs_bpy

SHOT = REPOSITORY_ROOT / "tests" / "fixtures" / "release_0_1_0" / "shot.blend"
SELECTION = Selection("Hero", "Walk")


@pytest.fixture
def shot(tmp_path, monkeypatch):
    (directory := tmp_path / "input").mkdir()
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(SHOT, directory))


@pytest.fixture
def hide_directory(tmp_path, monkeypatch):
    """Return a function that makes the child Blender run in a mount namespace in which a given directory is empty."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs permission to run `unshare --mount`")

    def write_launcher(directory):
        script = (
            f'mount -t tmpfs tmpfs {shlex.quote(str(directory))} && exec {shlex.quote(BPY_MODULES[-1].executable)} "$@"'
        )
        launcher = tmp_path / "python-sandboxed"
        launcher.write_text(f'#!/bin/sh\nexec unshare --mount sh -c {shlex.quote(script)} sh "$@"\n')
        launcher.chmod(0o755)
        monkeypatch.setenv("MOTION_JUDGE_BLENDER", str(launcher))

    return write_launcher


@needs_bpy
def test_blender_without_access_to_the_package_reads_the_file(shot, hide_directory):
    hide_directory(process.get_scene_package_path())
    assert [(clip.action, len(clip)) for clip in read_clips(shot, SELECTION)] == [("Walk", 120)]


@needs_blender_app
def test_blender_program_reads_the_file_from_outside_the_checkout(shot, monkeypatch):
    """In CI this Blender runs in a chroot, which has only /tmp, the current directory and BLENDER_BINDS."""
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", BLENDER_APP.executable)
    monkeypatch.setenv("BLENDER_BINDS", tempfile.gettempdir())
    assert [(clip.action, len(clip)) for clip in read_clips(shot, SELECTION)] == [("Walk", 120)]


@needs_bpy
def test_inaccessible_temporary_directory_is_named(shot, hide_directory, tmp_path, monkeypatch):
    (directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    hide_directory(directory)
    with pytest.raises(SetupError, match=r"cannot access the temporary directory .*temporary\. A Flatpak.*Set TMPDIR"):
        read_clips(shot, SELECTION)


@needs_bpy
def test_inaccessible_input_is_named(shot, hide_directory):
    hide_directory(shot.parent)
    with pytest.raises(JudgeError, match=r"shot\.blend: Blender has no access to this file\. A Flatpak.*Move the file"):
        read_clips(shot, SELECTION)


@needs_bpy
@pytest.mark.parametrize("subdirectory", [".", "deep"], ids=["private", "missing"])
def test_inaccessible_output_directory_is_named(shot, hide_directory, tmp_path, subdirectory):
    (directory := tmp_path / "output" / subdirectory).mkdir(parents=True)
    hide_directory(tmp_path / "output")
    (clip,) = fix_files(shot, directory / "fixed.blend", armature="Hero", action="Walk").clips
    assert f"Blender cannot write to {directory}. A Flatpak" in clip.error
    assert list(directory.iterdir()) == []


def test_missing_package_is_named(shot, tmp_path, monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", "blender")
    monkeypatch.setattr(process, "get_scene_package_path", lambda: tmp_path / "scene")
    with pytest.raises(SetupError, match=r"the package .*scene, which runs in Blender, is missing\. Reinstall"):
        read_clips(shot)
