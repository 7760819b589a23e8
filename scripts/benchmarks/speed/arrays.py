"""Times `score_arrays` on a batch of generated clips against one call for each."""

import time

import numpy as np

from motion_judge import score_arrays
from motion_judge.common.array_types import FloatArray
from scripts.benchmarks.speed.timing import print_speedup
from testkit.array_files import make_walk_arrays

CLIP_COUNT, CLIP_SECONDS, FPS = 1000, 5, 20
_DISTINCT_CLIP_COUNT = 50


def read_clocks() -> FloatArray:
    """Return the elapsed time and the CPU time of this process, in seconds."""
    return np.array([time.perf_counter(), time.process_time()])


def report_arrays(clip_count: int = CLIP_COUNT) -> None:
    """Half of the single calls run before the batch and half after it, to cancel a drift in load."""
    walks = [make_walk_arrays(seconds=CLIP_SECONDS, fps=FPS, seed=seed)[1] for seed in range(_DISTINCT_CLIP_COUNT)]
    batch = np.stack(walks).astype(np.float32)[np.arange(clip_count) % len(walks)]
    score_arrays(batch[0], FPS)  # loads the networks
    times = []
    for calls in (batch[::2], [batch], batch[1::2]):
        start_time = read_clocks()
        for joints in calls:
            score_arrays(joints, FPS)
        times.append(read_clocks() - start_time)
    for suffix, (first_s, batch_s, second_s) in zip(("", ", CPU time"), np.transpose(times), strict=True):
        print_speedup(f"`score_arrays`, {clip_count:,} clips{suffix}", batch_s, "One call for each", first_s + second_s)
