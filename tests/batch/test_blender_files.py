"""Batch runs on files that a Blender subprocess reads."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from testkit.blender_runtimes import BPY_MODULES, needs_bpy
from tests.support.blender_cases import CaseResults, list_case_names
from tests.support.processes import has_exited, wait_until

pytestmark = needs_bpy


@pytest.fixture(scope="module")
def saved_directory(tmp_path_factory, walk_contents):
    directory = tmp_path_factory.mktemp("saved")
    for name, content in zip(("sound", "slide"), walk_contents, strict=True):
        (directory / f"{name}.bvh").write_bytes(content)
    case_results = CaseResults(
        BPY_MODULES[-1], "batch_cases", directory, SOUND=directory / "sound.bvh", SLIDE=directory / "slide.bvh"
    )
    for case in list_case_names("batch_cases"):
        case_results.assert_passed(case)
    return directory


@pytest.fixture(autouse=True)
def newest_blender(monkeypatch):
    monkeypatch.setenv("MOTION_JUDGE_BLENDER", BPY_MODULES[-1].executable)


def test_linked_library_change_invalidates_cache(saved_directory, run_cli):
    assert [run_cli("score", saved_directory / "shot.blend", "clips/sound.bvh")[0] for _ in range(2)] == [0, 0]
    assert "2 of 2 came from the cache" in run_cli.stderr
    shutil.copy(saved_directory / "sliding.blend", saved_directory / "library.blend")
    assert run_cli("score", saved_directory / "shot.blend")[0] == 1


def test_constrained_armature_is_compared_with_its_source(saved_directory, run_cli):
    exit_code, report = run_cli("compare", saved_directory / "retarget.blend", "--source-armature", "Mocap")
    [clip] = report["clips"]
    assert (exit_code, clip["armature"], clip["comparison"]["armature"]) == (1, "Hero", "Mocap")
    assert ("travel_mismatch", "hips_dropped") in [(finding["check"], finding["cause"]) for finding in clip["findings"]]


@pytest.mark.skipif(sys.platform == "win32", reason="uses a named pipe")
def test_killing_run_terminates_blocked_blender_and_removes_temporary_files(saved_directory, tmp_path):
    shutil.copy(saved_directory / "shot.blend", "shot.blend")
    os.mkfifo("library.blend")  # reading it blocks, like an unresponsive network share
    (temporary_directory := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "motion_judge", "score", "shot.blend"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary_directory)}) as parent:
        try:
            pipe = wait_until(try_open_fifo_for_writing)
            [blender] = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    wait_until(lambda: has_exited(blender))
    os.close(pipe)
    assert list(temporary_directory.iterdir()) == []


def try_open_fifo_for_writing():
    with suppress(OSError):
        return os.open("library.blend", os.O_WRONLY | os.O_NONBLOCK)
