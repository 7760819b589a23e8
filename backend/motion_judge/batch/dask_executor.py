"""Runs batch jobs on a dask.distributed cluster. Its workers must see the input files at the same paths."""

from collections.abc import Generator, Mapping
from concurrent.futures import CancelledError
from functools import cache
from uuid import uuid4

from motion_judge.batch.cache import compute_code_version, compute_profile_version
from motion_judge.batch.job import BatchJob, JobResult
from motion_judge.common.errors import JudgeError

CONNECT_TIMEOUT_S, FIRST_WORKER_TIMEOUT_S = 10, 600


def run_on_cluster(jobs: Mapping[int, BatchJob], address: str) -> Generator[tuple[int, JobResult], None, None]:
    """Yield the index and result of each job in completion order.

    dask reschedules the jobs of a dead worker. A job that kills several workers gets an error result.
    """
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise JudgeError("--scheduler needs dask. Install the cluster extra: motion-judge[cluster].") from error
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise JudgeError(
            f"{address}: cannot connect to a dask scheduler ({error}). Check the --scheduler address."
        ) from error
    run_id, profile = uuid4().hex, next(iter(jobs.values())).options.profile
    with client:
        versions = compute_code_version(), compute_profile_version(profile)
        keys = {f"judge-{run_id}-{index}": index for index in jobs}
        completed_futures = as_completed(
            client.map(_run_job, list(jobs.values()), key=list(keys), versions=versions, run_id=run_id),
            loop=client.loop,
        )
        try:
            # An adaptive cluster starts workers only after jobs have been submitted.
            client.wait_for_workers(1, timeout=FIRST_WORKER_TIMEOUT_S)
            for future in completed_futures:
                index = keys[future.key]
                try:
                    result = future.result()
                except KilledWorker:
                    result = jobs[index].create_error_result(
                        JudgeError("several workers died while processing it. Give the workers more memory.")
                    )
                future.release()
                yield index, result
        except JudgeError:
            raise
        except (Exception, CancelledError) as error:
            raise JudgeError(
                f"{address}: the cluster failed ({type(error).__name__}: {error}). Its scheduler and workers need "
                "Motion Judge installed. Completed results are cached."
            ) from error


def _run_job(job: BatchJob, versions: tuple[str, str], run_id: str) -> JobResult:
    if _get_worker_versions(job.options.profile, run_id) != versions:
        raise JudgeError(
            "A cluster worker has a different version of Motion Judge or of the profile. "
            "Install the same version on the client and all workers."
        )
    return job.compute_result()


@cache
def _get_worker_versions(profile: str, run_id: str) -> tuple[str, str]:
    """Return the code and profile versions. They are cached per `run_id`, since a profile may change between runs."""
    return compute_code_version(), compute_profile_version(profile)
