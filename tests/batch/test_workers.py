"""Starts and kills real worker processes. A mock Blender blocks or kills a worker during a job."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from motion_judge import score_files
from tests.support.processes import has_exited, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and shell scripts")


@pytest.fixture
def mock_blender(monkeypatch):
    """Return a function that creates clips/held.blend and installs a shell script as the Blender executable."""

    def mock_blender(script):
        Path("clips/held.blend").write_text("anything")
        (executable := Path("blender").resolve()).write_text(f"#!/bin/sh\ncd '{Path.cwd()}'\n{script}\n")
        executable.chmod(0o755)
        monkeypatch.setenv("MOTION_JUDGE_BLENDER", str(executable))

    return mock_blender


KILL_THE_FIRST_WORKER = 'mkdir killed 2>/dev/null && kill -9 "$PPID"; echo cannot read; exit 3'


def test_results_are_unchanged_when_a_worker_is_killed(mock_blender):
    mock_blender(KILL_THE_FIRST_WORKER)
    report = score_files("clips", jobs=2, cache=False)
    assert Path("killed").is_dir()
    assert report == score_files("clips")


def test_file_that_kills_every_worker_does_not_abort_batch(mock_blender):
    mock_blender('kill -9 "$PPID"')
    blend_result, *bvh_results = score_files("clips", jobs=2).clips
    assert "two workers died" in blend_result.error
    assert [clip.passed for clip in bvh_results] == [False, True]


def test_blender_timeout_does_not_abort_batch(mock_blender):
    mock_blender("exec sleep 600")
    blend_result, *bvh_results = score_files("clips", timeout=0.2).clips
    assert "Blender hung" in blend_result.error
    assert [clip.status for clip in bvh_results] == ["scored"] * 2
    assert not [child for child in psutil.Process().children() if child.name() == "sleep"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_terminated_run_leaves_no_process_or_report_and_keeps_cache(mock_blender, run_cli, signal_number):
    mock_blender("touch held; exec cat >/dev/null")
    command = [sys.executable, "-m", "motion_judge", "score", "clips", "--jobs", "2", "--json", "out/report.json"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=restore_sigint_handler
    ) as parent:
        results = Path(os.environ["MOTION_JUDGE_CACHE"], "results")
        wait_until(lambda: Path("held").exists() and len(list(results.glob("?" * 64))) == 2)
        processes = psutil.Process(parent.pid).children(recursive=True)
        (os.killpg if signal_number == signal.SIGINT else os.kill)(
            parent.pid, signal_number
        )  # Ctrl-C reaches the whole group
        wait_until(lambda: all(map(has_exited, processes)))
        assert b"Traceback" not in parent.stderr.read()
    assert len(processes) >= 2
    assert parent.returncode == (130 if signal_number == signal.SIGINT else -signal_number)
    assert not Path("out").exists()
    assert run_cli("score", "clips/*.bvh")[0] == 1
    assert "2 of 2 came from the cache" in run_cli.stderr


def restore_sigint_handler():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it


def test_concurrent_runs_share_cache_and_report_path(run_cli):
    command = [sys.executable, "-m", "motion_judge", "score", "clips", "--json", "report.json"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [1, 1]
    assert (
        json.loads(Path("report.json").read_text())
        == run_cli("score", "clips")[1]
        == run_cli("score", "clips", "--no-cache")[1]
    )
    assert sorted(path.name for path in Path().iterdir()) == ["clips", "report.json"]


def test_cluster_results_are_unchanged_when_a_worker_is_killed(mock_blender, run_cli, walk_contents, tmp_path):
    distributed = pytest.importorskip("distributed")
    mock_blender(KILL_THE_FIRST_WORKER)
    for number in range(6):
        Path(f"clips/{'az'[number % 2]}{number}.bvh").write_bytes(walk_contents[number // 3])
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--nthreads", "1", "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen([*command, "--local-directory", tmp_path], cwd=tmp_path) for _ in range(2)]
        try:
            wait_until(lambda: len(cluster.scheduler.workers) == 2)
            cluster_result = run_cli("score", "clips", "--scheduler", cluster.scheduler_address, "--no-cache")
            assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert cluster_result == run_cli("score", "clips", "--jobs", "1")
    assert len(cluster_result[1]["clips"]) == 9


def test_random_kills_leave_complete_reports_valid_cache_and_no_process(walk_contents):
    for number in range(30):
        Path(f"clips/{number}.bvh").write_bytes(walk_contents[number % 2])
    rng, report = random.Random(0), Path("report.json")
    command = [sys.executable, "-m", "motion_judge", "score", "clips", "--jobs", "2", "--json", report]
    for _ in range(6):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            parent = psutil.Process(process.pid)
            time.sleep(rng.uniform(0.5, 1.8))
            processes = [parent, *parent.children(recursive=True)]
            with suppress(psutil.NoSuchProcess):
                rng.choice(processes).kill()
        wait_until(lambda processes=processes: all(map(has_exited, processes)))
        assert not report.exists() or len(json.loads(report.read_text())["clips"]) == 32
    assert score_files("clips") == score_files("clips", cache=False)
