"""Runs batch jobs in this process, in worker processes or on a cluster, reusing cached results."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from motion_judge.batch.baseline import Baseline
from motion_judge.batch.cache import CacheKey, ResultCache
from motion_judge.batch.dask_executor import run_on_cluster
from motion_judge.batch.disk_list import DiskList
from motion_judge.batch.inputs import PathName, RunScope
from motion_judge.batch.job import BatchJob, JobOptions, JobResult
from motion_judge.batch.unused_tables import UnusedTableTracker
from motion_judge.common.cpu import count_cores
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback
from motion_judge.fmd.paired import PairEmbeddings
from motion_judge.formats.blender.process import has_parent_blender_exited, is_open_in_blender
from motion_judge.formats.read_context import DEFAULT_TIMEOUT_S
from motion_judge.inference.engine import DEVICE_POLICY
from motion_judge.profiles.manifest import load_profile
from motion_judge.reports.playback import Playback
from motion_judge.reports.result_set import BatchResults
from motion_judge.schema.results import ClipResult

DEFAULT_MAX_WORKERS = 8  # limit when `jobs` is 0, since each worker may start a Blender
_WORKER_BREAK_EVEN_S = 1.0  # estimated work per worker that outweighs its startup time
_FRAMES_PER_SECOND = 4000  # frames at 30 fps per second of estimated work; the lower end, as for motion at 120 fps


@dataclass(frozen=True)
class BatchConfig:
    """Execution options of a run. `jobs=0` chooses the worker count from the core count and the workload."""

    profile: str = "humanoid"
    device: str = "auto"
    jobs: int = 1
    scheduler: str | None = None
    cache: bool = True
    baseline: PathName | None = None
    timeout: float | None = None
    playback: bool = False
    progress: ProgressCallback | None = None

    def create_job_options(self) -> JobOptions:
        """Validate the options and return those that jobs need. An invalid one raises JudgeError once per run."""
        if self.jobs < 0 or not (self.timeout is None or self.timeout > 0):
            raise JudgeError(
                f"jobs must be at least 0 and timeout above 0, but jobs={self.jobs} and timeout={self.timeout}."
            )
        directory = load_profile(self.profile)[0]
        if self.device not in ("auto", "cpu") and not self.scheduler:
            from motion_judge.scoring.scorer import preload_networks

            preload_networks(self.device, self.profile)
        profile = str(directory) if directory == Path(self.profile).resolve() else self.profile
        return JobOptions(profile, self.device, self.timeout or DEFAULT_TIMEOUT_S, self.playback)


class BatchRunner:
    """Runs jobs and collects their results in job order, regardless of completion order."""

    def __init__(self, batch: BatchConfig, jobs: Sequence[BatchJob], scope: RunScope) -> None:
        self._batch, self._jobs = batch, jobs
        files = {file.name: file for job in jobs for file in job.inputs}
        self._baseline = Baseline(Path(batch.baseline), files, scope) if batch.baseline else None
        self._unused_tables = UnusedTableTracker(files)
        self._clips: DiskList[ClipResult] = DiskList()
        self._playbacks: DiskList[Playback | None] = DiskList()
        self._notes: dict[int, list[str]] = {}
        self.pair_embeddings: DiskList[PairEmbeddings] = DiskList()
        self.used_rows: set[tuple[str, str]] = set()

    def run_jobs(self) -> BatchResults:
        """Load cached results, run the remaining jobs, and return all results with the baseline applied."""
        jobs, cache = self._jobs, ResultCache(self._batch.profile) if self._batch.cache else None
        cache_keys: dict[int, CacheKey] = {}
        pending_jobs: dict[int, BatchJob] = {}
        completed_count = 0

        def report_progress(job_fraction: float = 0) -> None:
            if has_parent_blender_exited():
                raise JudgeError("The Blender that started this run was closed.")
            if self._batch.progress:
                self._batch.progress((completed_count + job_fraction) / len(jobs))

        for index, job in enumerate(jobs):
            cache_key = cache.create_key(job) if cache and not _is_in_memory(job) else None
            if cache and cache_key and (result := cache.load_result(job, cache_key)):
                self._record_result(index, result)
                completed_count += 1
            else:
                pending_jobs[index] = job
                cache_keys |= {index: cache_key} if cache_key else {}
            report_progress()
        run_messages = (
            [f"{completed_count} of {len(jobs)} came from the cache."] if completed_count and len(jobs) > 1 else []
        )
        with closing(self._execute_jobs(pending_jobs, report_progress)) as results:
            for index, result in results:
                if cache and index in cache_keys:
                    cache.store_result(jobs[index], cache_keys[index], result)
                self._record_result(index, result)
                completed_count += 1
                report_progress()
        if cache:
            cache.prune_entries()
            run_messages += filter(None, [cache.write_error])
        return self._build_results(run_messages)

    def _execute_jobs(
        self, jobs: Mapping[int, BatchJob], progress: ProgressCallback
    ) -> Generator[tuple[int, JobResult], None, None]:
        """Yield the index and result of each job. Only jobs that run in this process report to `progress`."""
        remote_jobs = {index: job for index, job in jobs.items() if not _is_in_memory(job)}
        if remote_jobs and self._batch.scheduler:
            yield from run_on_cluster(remote_jobs, self._batch.scheduler)
        elif (worker_count := self._choose_worker_count(remote_jobs)) > 1:
            from motion_judge.batch.process_pool import run_in_processes  # deferred: loads multiprocessing

            yield from run_in_processes(remote_jobs, worker_count, self._select_device(remote_jobs, worker_count))
        else:
            self._select_device(remote_jobs, max(DEVICE_POLICY.count_threads(), 1))  # may start the GPU for the run
            remote_jobs = {}
        yield from ((index, job.compute_result(progress)) for index, job in jobs.items() if index not in remote_jobs)

    def _select_device(self, jobs: Mapping[int, BatchJob], worker_count: int) -> str:
        """Return the run's device. A GPU is shared, so it has to outrun `worker_count` cores on their current files."""
        frames = _FRAMES_PER_SECOND * sum(job.estimate_duration() for job in jobs.values())
        return DEVICE_POLICY.resolve_device(self._batch.device, frames / worker_count, frames / max(len(jobs), 1))

    def _choose_worker_count(self, jobs: Mapping[int, BatchJob]) -> int:
        if self._batch.jobs:
            return min(self._batch.jobs, len(jobs))
        return min(
            count_cores(),
            DEFAULT_MAX_WORKERS,
            len(jobs),
            int(sum(job.estimate_duration() for job in jobs.values()) / _WORKER_BREAK_EVEN_S),
        )

    def _record_result(self, index: int, result: JobResult) -> None:
        for entry_index, entry in enumerate(result.entries):
            self._unused_tables.record_clip(entry.clip)
            if self._baseline:
                self._baseline.apply_to_clip(entry.clip)
            self._clips.add_item((index, entry_index), entry.clip)
            if self._batch.playback:
                self._playbacks.add_item((index, entry_index), entry.playback)
            if entry.pair_embeddings:
                self.pair_embeddings.add_item((index, entry_index), entry.pair_embeddings)
        if result.notes:
            self._notes[index] = result.notes
        self.used_rows.update(result.used_rows)

    def _build_results(self, run_messages: list[str]) -> BatchResults:
        for entry_index, clip in enumerate(self._baseline.list_missing_clips() if self._baseline else ()):
            self._clips.add_item((len(self._jobs), entry_index), clip)
            if self._batch.playback:
                self._playbacks.add_item((len(self._jobs), entry_index), None)
        for disk_list in (self._clips, self._playbacks, self.pair_embeddings):
            disk_list.sort_items()
        notes = [note for index in sorted(self._notes) for note in self._notes[index]]
        notes += [*(self._baseline.list_notes() if self._baseline else ()), *self._unused_tables.list_notes()]
        return BatchResults(self._clips, self._playbacks, notes=notes, run_messages=run_messages)


def _is_in_memory(job: BatchJob) -> bool:
    """Return whether an input is the file open under `blender -b`, whose state may differ from that on disk."""
    return any(is_open_in_blender(file.path) for file in job.inputs)
