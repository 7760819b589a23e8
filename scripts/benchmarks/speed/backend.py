"""Measures the memory use of one backend process over 1,000 requests with clips of different lengths."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

from motion_judge.formats.registry import read_clips
from scripts.benchmarks.speed.inputs import Inputs
from testkit.sampled_takes import write_take

REQUEST_COUNT = 1000


def report_backend(inputs: Inputs) -> None:
    clips = [read_clips(path)[0] for path in sorted(inputs.library_subset.iterdir())[::4]]
    (directory := inputs.library_subset.with_name("backend")).mkdir()
    code = f"import pathlib, motion_judge.server.main as s; s.serve_requests(pathlib.Path({str(directory)!r}), 'cpu')"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, text=True, bufsize=1) as process:
        for request_number in range(1, REQUEST_COUNT + 1):
            job_directory = write_take(clips[request_number % len(clips)], Path(directory, str(request_number)))
            task = "fix" if request_number % 7 == 0 else "score"
            request = {"job": str(job_directory), "task": task, "source": "", "profile": "humanoid", "options": {}}
            print(json.dumps(request), file=process.stdin)
            while not (job_directory / "reply.json").exists():
                time.sleep(0.002)
            if "error" in (reply := json.loads((job_directory / "reply.json").read_text())):
                raise SystemExit(reply["error"])
            shutil.rmtree(job_directory)
            if request_number in (100, REQUEST_COUNT // 2, REQUEST_COUNT):
                backend = psutil.Process(process.pid)
                megabytes = backend.memory_info().rss / 2**20
                print(f"After {request_number} requests: {megabytes:.0f} MB, {backend.num_fds()} files")
