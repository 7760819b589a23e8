"""Runs batch jobs in local worker processes.

Each worker holds one job at a time, so a crash is attributable to that job. `ProcessPoolExecutor` is not used because
it fails every job at the first crash, and its workers outlive a killed parent.

Workers never load torch. They send their windows to this process, which runs those of all waiting workers together.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Mapping
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any

from motion_judge.common.errors import JudgeError

if TYPE_CHECKING:  # a worker must not load numpy before it has limited its threads
    from motion_judge.batch.job import BatchJob, JobResult


class _Worker:
    def __init__(self, auto_device: str) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, worker_pipe = context.Pipe()
        self.process = context.Process(target=_serve_jobs, args=(worker_pipe, auto_device), daemon=True)
        self.process.start()
        worker_pipe.close()

    def stop_process(self) -> int | None:
        self.process.kill()
        self.process.join()
        self.pipe.close()
        return self.process.exitcode


def run_in_processes(
    jobs: Mapping[int, "BatchJob"], worker_count: int, auto_device: str
) -> Generator[tuple[int, "JobResult"], None, None]:
    """Yield the index and result of each job in completion order, starting the longest jobs first.

    A job whose worker dies is retried once, and then gets an error result. `auto_device` is the device for 'auto'.
    """
    pending_indices = deque(sorted(jobs, key=lambda index: -jobs[index].estimate_duration()))
    active_workers: dict[Any, tuple[_Worker, int]] = {}  # by pipe
    retried_indices: set[int] = set()
    has_completed_job = False

    def submit_next_job(worker: _Worker) -> None:
        index = pending_indices.popleft()
        active_workers[worker.pipe] = worker, index
        with suppress(OSError):  # a dead worker is detected when its pipe is read
            worker.pipe.send(jobs[index])

    try:
        while pending_indices or active_workers:
            while pending_indices and len(active_workers) < worker_count:
                submit_next_job(_Worker(auto_device))
            pipe, result = _wait_for_result(list(active_workers))
            worker, index = active_workers[pipe]
            if result is None:
                worker.process.join(1)
                exit_code = active_workers.pop(pipe)[0].stop_process()
                if exit_code == 1 and not has_completed_job:
                    raise JudgeError(
                        "The worker processes failed to start. A script that uses `jobs` needs "
                        '`if __name__ == "__main__":` around its top-level code.'
                    ) from None
                if index in retried_indices:
                    cause = f"two workers died on it (exit code {exit_code}), possibly out of memory. Lower --jobs."
                    yield index, jobs[index].create_error_result(JudgeError(cause))
                else:
                    retried_indices.add(index)
                    pending_indices.append(index)
                continue
            has_completed_job = True
            del active_workers[pipe]
            if pending_indices:
                submit_next_job(worker)
            else:
                worker.stop_process()
            yield index, result
    finally:
        for worker, _ in active_workers.values():
            worker.stop_process()


def _wait_for_result(pipes: list[Any]) -> tuple[Any, "JobResult | None"]:
    """Answer network requests on `pipes` until one has a result, and return both. The result is None if it died."""
    from motion_judge.inference.remote_engine import NetworkRequest, answer_requests

    while True:
        requests: dict[Connection, NetworkRequest] = {}
        ready_pipes: list[Any] = wait(pipes)
        for pipe in ready_pipes:
            try:
                message = pipe.recv()
            except (EOFError, OSError):
                message = None
            if not isinstance(message, NetworkRequest):
                answer_requests(requests)
                return pipe, message
            requests[pipe] = message
        answer_requests(requests)


def _serve_jobs(pipe: Connection, auto_device: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent process handles Ctrl-C
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    from motion_judge.inference.engine import DEVICE_POLICY
    from motion_judge.inference.remote_engine import RemoteEngine

    DEVICE_POLICY.auto_device, DEVICE_POLICY.connect_engine = auto_device, partial(RemoteEngine, pipe)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(pipe.recv().compute_result())


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
