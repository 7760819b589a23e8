"""Caches the samples of the last take, so that only the frames affected by an edit are sampled again."""

import contextlib
import math
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

from bpy.types import Scene

from ..runtime.scheduler import Step
from ..scene.sampling import sampler, takes
from ..store.fingerprints import Fingerprint, find_changed_range
from .request import BackendJob, throttle_steps

_FIRST_TAKE_FILE = "0.npy"


class _CacheEntry(NamedTuple):
    path: Path  # in the backend's working directory, which is deleted when the backend stops
    armature_uid: int
    fingerprint: Fingerprint


class SampleCache:
    """Owns the sample file of at most one take."""

    def __init__(self) -> None:
        self.entry: _CacheEntry | None = None

    def store_samples(self, job: BackendJob, armature_uid: int, fingerprint: Fingerprint) -> None:
        """Move the samples of the first take of `job` into the cache. Call this after the backend has replied."""
        with contextlib.suppress(OSError):
            self.entry, path = None, job.directory.with_name("cached.npy")
            path.unlink(missing_ok=True)  # ext4 waits for the disk when a rename replaces a file
            (job.directory / _FIRST_TAKE_FILE).rename(path)
            self.entry = _CacheEntry(path, armature_uid, fingerprint)

    def sample_take(
        self, job: BackendJob, scene: Scene, take: takes.Take, fingerprint: Fingerprint
    ) -> Generator[Step, None, None]:
        """Write the samples of `take` to `job.directory`, reusing the cached samples that are still valid."""
        changed_indices = self._find_changed_samples(scene, take, fingerprint)
        if self.entry and changed_indices is not None:
            self.entry.path.replace(job.directory / _FIRST_TAKE_FILE)
            self.entry = None
            slices = sampler.resample_take(scene, take, job.directory, changed_indices)
            if (yield from throttle_steps("Sampling", slices)):
                return
        yield from job.sample_takes(scene, [take])

    def _find_changed_samples(self, scene: Scene, take: takes.Take, fingerprint: Fingerprint) -> range | None:
        """Return the sample indices that can differ from the cached samples, or None on a cache miss."""
        if not self.entry or self.entry.armature_uid != take.armature.session_uid or not self.entry.path.exists():
            return None
        frames = find_changed_range(self.entry.fingerprint, fingerprint)
        if frames is None:
            return None
        if frames[0] > frames[1]:
            return range(0)
        to_scene, times = takes.get_action_to_scene_mapping(scene, take.armature, take.is_solo), take.times
        first, last = sorted(min(max((to_scene(end) - times.first) / times.step, 0), times.count - 1) for end in frames)
        return range(math.floor(first), math.ceil(last) + 1)


sample_cache = SampleCache()
