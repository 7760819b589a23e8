"""Writes takes.json and one .npy file per take, which `motion_judge.formats.blender.samples` reads."""

import json
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from bpy.types import ID, Object, Scene

from .. import actions, dependencies, temporary_data
from ..transforms import FloatArray
from . import curve_facts, fcurve_evaluator, meshes, proxy_armature
from .parent_motion import resolve_isolation
from .pose_evaluator import PoseEvaluator
from .takes import Take

TIME_SLICE_SECONDS = 0.03  # Blender redraws and handles input between time slices
VALIDATION_SAMPLE_COUNT = 12  # samples outside an edited range that are compared to detect other changes
_VALIDATION_TOLERANCE = 5e-4  # per matrix element; `FCurve.evaluate` rounds the times of a Bézier segment to float32

_write_header: Callable[[IO[bytes], dict[str, Any]], None] = np.lib.format.write_array_header_1_0


def sample_takes(
    scene: Scene, takes: Sequence[Take], directory: Path, time_slice_seconds: float = TIME_SLICE_SECONDS
) -> Generator[float, None, None]:
    """Sample `takes` into `directory`, yielding the progress (0 to 1) after each time slice.

    Temporary data-blocks are removed even if the generator is closed early.
    """
    total_count, completed_count, entries = sum(take.times.count for take in takes), 0, []
    try:
        sampler = None
        for index, planned_take in enumerate(takes):
            if sampler is None or sampler.armature != planned_take.armature:
                temporary_data.remove_data_blocks()
                sampler = _ArmatureSampler(scene, planned_take.armature)
                yield from sampler.write_skin(directory, completed_count / total_count)
            take = yield from resolve_isolation(scene, planned_take, time_slice_seconds, completed_count / total_count)
            for count in sampler.write_samples(take, directory / f"{index}.npy", time_slice_seconds):
                completed_count += count
                yield completed_count / total_count
            entries.append(sampler.describe_take(take))
    finally:
        temporary_data.remove_data_blocks()
    (directory / "takes.json").write_text(json.dumps(entries))


def resample_take(scene: Scene, take: Take, directory: Path, changed_range: range) -> Generator[float, None, bool]:
    """Update the samples in `changed_range` of the cached 0.npy in `directory`, yielding the progress.

    Return False if samples outside `changed_range` differ as well. The file is then invalid.
    """
    cached = np.load(directory / "0.npy", mmap_mode="r+")
    validation_indices = np.linspace(0, len(cached) - 1, VALIDATION_SAMPLE_COUNT).round().astype(int).tolist()
    sample_indices, completed_count = sorted({*changed_range, *validation_indices}), 0
    try:
        sampler = _ArmatureSampler(scene, take.armature)
        if sampler.use_user_scene or cached.shape[:2] != (take.times.count, len(take.armature.data.bones)):
            return False
        take = yield from resolve_isolation(scene, take, TIME_SLICE_SECONDS, 0.0)
        for matrices in sampler.sample_chunks(take, sample_indices, TIME_SLICE_SECONDS):
            chunk_indices = np.array(sample_indices[completed_count : completed_count + len(matrices)], int)
            is_outside = (chunk_indices < changed_range.start) | (chunk_indices >= changed_range.stop)
            if not np.allclose(
                cached[chunk_indices[is_outside]], matrices[is_outside], rtol=0, atol=_VALIDATION_TOLERANCE
            ):
                return False
            cached[chunk_indices] = matrices
            completed_count += len(matrices)
            yield completed_count / len(sample_indices)
        yield from sampler.write_skin(directory, 1.0)
        (directory / "takes.json").write_text(json.dumps([sampler.describe_take(take)]))
        return True
    finally:
        temporary_data.remove_data_blocks()


class _ArmatureSampler:
    """Samples the takes of one armature."""

    def __init__(self, scene: Scene, armature: Object) -> None:
        self.armature = armature
        self._inputs = dependencies.build_graph(armature)
        self.use_user_scene = dependencies.requires_user_scene(self._inputs)
        self._prefers_proxy = not (self.use_user_scene or dependencies.is_scripted(self._inputs))
        self._scene, self._evaluator = scene, PoseEvaluator(scene, self.use_user_scene)
        self._proxies: dict[Hashable, proxy_armature.ProxyArmature] = {}  # one for each distinct isolation
        self._object_matrix: FloatArray = np.eye(3, 4, dtype=np.float32)  # the object's matrix at the first sample
        self._notes: list[str] | None = None
        self._skin_name: str | None = None
        bones = list(armature.data.bones)  # Blender lists a parent before its children
        bone_indices = {bone.name: index for index, bone in enumerate(bones)}
        self._lengths = np.array([bone.length for bone in bones])
        self._rest = actions.read_rest_matrices(armature)
        self._hierarchy = {
            "names": list(bone_indices),
            "parents": [bone_indices[bone.parent.name] if bone.parent else -1 for bone in bones],
            "deforms": [bone.use_deform for bone in bones],
        }

    def write_skin(self, directory: Path, progress: float) -> Generator[float, None, None]:
        """Write the armature's meshes to `directory`, yielding `progress` between steps."""
        self._skin_name = yield from meshes.write_skin(self._scene, self.armature, directory, progress)

    def write_samples(self, take: Take, path: Path, time_slice_seconds: float) -> Generator[int, None, None]:
        """Write the samples of `take` to `path`, yielding the sample count of each chunk."""
        shape = take.times.count, len(self._rest), 3, 4
        with path.open("wb") as file:
            _write_header(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
            for matrices in self.sample_chunks(take, range(take.times.count), time_slice_seconds):
                file.write(np.ascontiguousarray(matrices).data)
                yield len(matrices)

    def sample_chunks(
        self, take: Take, sample_indices: Sequence[int], time_slice_seconds: float
    ) -> Generator[FloatArray, None, None]:
        """Yield world matrices (samples, bones, 3, 4) in metres for `sample_indices`, which must start at 0."""
        self._notes, is_first = None, True
        on_frame = self._record_notes if any(map(dependencies.has_python_driver, self._inputs)) else None
        for world in self._evaluator.evaluate_chunks(
            self._prepare_armature(take), take.times.get_frames(sample_indices), time_slice_seconds, on_frame
        ):
            if is_first and len(world):
                self._object_matrix, is_first = world[0, 0], False
            yield world[:, 1:]
            self.armature.name  # noqa: B018 (raises ReferenceError once the user has deleted it)

    def describe_take(self, take: Take) -> dict[str, Any]:
        """Return the takes.json entry of `take`, which must be the most recently sampled take."""
        rest = self._object_matrix @ self._rest
        action = take.action or actions.get_active_action(self.armature)
        fcurves = actions.list_fcurves(action, self.armature) if action else []
        return {
            "armature": self.armature.name,
            "action": take.name,
            "fps": take.fps,
            "first_frame": take.times.first,
            "frame_step": take.times.step,
            "cyclic": take.cyclic,
            "sparse": curve_facts.has_sparse_keys(fcurves, take.times.count),
            "ignored_curves": curve_facts.find_ignored_curves(fcurves, self.armature),
            "overrides": take.overrides,
            "frozen": sorted(owner.name for owner in take.isolation.excluded),
            "notes": [*filter(None, [take.isolation.note]), *(self._notes or [])],
            **self._hierarchy,
            "lengths": (self._lengths * np.linalg.norm(rest[:, :, 1], axis=-1)).tolist(),
            "rest": rest.tolist(),
            "skin": self._skin_name,
        }

    def _prepare_armature(self, take: Take) -> Object:
        """Return the armature to evaluate for `take`: the user's own, or a proxy that is set up for the take."""
        isolation = take.isolation
        if not (take.is_solo or isolation.changes_scene or proxy_armature.requires_proxy(self.armature)):
            is_proxy_faster = self._prefers_proxy and not fcurve_evaluator.supports_direct_evaluation(
                self._scene, self.armature
            )
            if not is_proxy_faster:
                return self.armature
        key = take.is_solo, isolation.excluded, frozenset(isolation.assignments)
        if key not in self._proxies:
            self._proxies[key] = proxy_armature.ProxyArmature(
                self.armature, self._inputs, isolation, self._evaluator.lazy_scene
            )
        proxy = self._proxies[key]
        if take.is_solo and take.action:
            proxy.play_solo(take.action)
        proxy.play_companions(isolation)
        return proxy.armature

    def _record_notes(self, evaluated: Object) -> None:
        if self._notes is None:
            self._notes = _describe_failed_drivers(evaluated, self._inputs)


def _describe_failed_drivers(evaluated: Object, inputs: Iterable[ID]) -> list[str]:
    """Return a note if a Python driver is invalid, because scripts are disabled or a function is undefined."""
    failed_paths = [
        curve.data_path
        for owner in (evaluated, *inputs)
        for curve in dependencies.list_drivers(owner)
        if curve.driver.type == "SCRIPTED" and not curve.driver.is_valid and not curve.driver.is_simple_expression
    ]
    if not failed_paths:
        return []
    return [f"The driver on {failed_paths[0]} needs a Python script that was not run, so its property is not animated."]
