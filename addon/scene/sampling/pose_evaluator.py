"""Evaluates an armature's poses in time slices: from its F-curves where possible, otherwise with the depsgraph."""

import time
from collections.abc import Callable, Generator, Sequence

import numpy as np
from bpy.types import Object, Scene

from .. import stored_settings
from ..transforms import FloatArray
from . import fcurve_evaluator
from .evaluation_scene import LazyEvaluationScene

MAX_CHUNK_SAMPLE_COUNT = 1024
_DIRECT_SLICE_FRACTION = 0.6  # direct evaluation triggers no redraw, so it can afford shorter time slices
PoseChunks = Generator[FloatArray, None, None]


class PoseEvaluator:
    """Selects direct F-curve evaluation or depsgraph evaluation for each armature."""

    def __init__(self, scene: Scene, use_user_scene: bool) -> None:
        self._scene, self.lazy_scene = scene, LazyEvaluationScene(scene, use_user_scene)
        self._metres_per_unit = np.float32(stored_settings.get_metres_per_unit(scene))

    def evaluate_chunks(
        self,
        armature: Object,
        frames: FloatArray,
        time_slice_seconds: float,
        on_frame: Callable[[Object], None] | None = None,
        bones: Sequence[str] | None = None,
    ) -> PoseChunks:
        """Yield world matrices (samples, 1 + bones, 3, 4) in metres: the object, then `bones`, or all of them.

        A chunk may have zero samples. `on_frame` is called with the evaluated armature on each frame.
        """
        bones = armature.data.bones.keys() if bones is None else bones
        if on_frame is None and fcurve_evaluator.supports_direct_evaluation(self._scene, armature):
            chunks = fcurve_evaluator.FCurveEvaluator(armature, bones).evaluate_chunks(
                frames, _DIRECT_SLICE_FRACTION * time_slice_seconds, MAX_CHUNK_SAMPLE_COUNT
            )
        else:
            chunks = self._evaluate_with_depsgraph(armature, bones, frames.tolist(), time_slice_seconds, on_frame)
        for world in chunks:
            yield world[:, :, :3] * self._metres_per_unit

    def _evaluate_with_depsgraph(
        self,
        armature: Object,
        bones: Sequence[str],
        frames: list[float],
        time_slice_seconds: float,
        on_frame: Callable[[Object], None] | None,
    ) -> PoseChunks:
        bone_indices = {name: index for index, name in enumerate(armature.pose.bones.keys(), 1)}
        order = [0, *(bone_indices[name] for name in bones)]
        poses = np.empty(
            (min(len(frames), MAX_CHUNK_SAMPLE_COUNT), 1 + len(bone_indices), 4, 4), np.float32
        )  # column-major
        object_matrices = np.empty((len(poses), 4, 4), np.float32)
        poses[:, 0], start = np.eye(4), 0
        while start < len(frames):
            with self.lazy_scene.evaluation_scene.activate(armature) as seek:
                deadline = time.perf_counter() + time_slice_seconds
                for index, frame in enumerate(frames[start : start + len(poses)]):
                    evaluated = seek(frame)
                    evaluated.pose.bones.foreach_get("matrix", poses[index, 1:].reshape(-1))
                    object_matrices[index] = evaluated.matrix_world
                    if on_frame:
                        on_frame(evaluated)
                    if time.perf_counter() > deadline:
                        break
            start += index + 1
            world = poses[: index + 1].reshape(index + 1, -1, 4) @ object_matrices[: index + 1].swapaxes(1, 2)
            yield world.reshape(index + 1, -1, 4, 4).take(order, axis=1).swapaxes(2, 3)
