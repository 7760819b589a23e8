"""Scores or compares takes, stores the results, and updates the timeline markers."""

from collections.abc import Generator, Mapping
from typing import Any, cast

import numpy as np
from bpy.types import Object, Scene

from ..client.messages import ClipEntry, NoOptions, ScoreReply, TaskName
from ..runtime.scheduler import Step, Steps
from ..scene.sampling import takes
from ..scene.sampling.timing import FrameMapping
from ..store import fingerprints
from ..store.markers import update_markers
from ..store.results import Result, TakeReference, result_store
from .request import open_job, throttle_steps
from .sample_cache import sample_cache

_RESULTS_PER_STEP = 16  # heat files that are loaded between two redraws


def score_armature(scene: Scene, armature: Object, range_mode: takes.RangeMode, *, is_compared: bool = False) -> Steps:
    """Score the takes that `range_mode` selects, without using cached fingerprints or samples."""
    fingerprints.invalidate_cache()
    planned_takes = takes.plan_takes(scene, armature, range_mode)
    references = [TakeReference.from_take(scene, take, range_mode, is_compared) for take in planned_takes]
    yield from _score_takes(references, references[0].plan_takes() if is_compared else planned_takes, use_cache=False)


def rescore_take(reference: TakeReference) -> Generator[Step, None, Result]:
    """Score the current state of the take that `reference` identifies, reusing cached samples."""
    planned_takes = reference.plan_takes()
    updated = TakeReference.from_take(reference.scene, planned_takes[0], reference.range_mode, reference.is_compared)
    return (yield from _score_takes([updated], planned_takes, use_cache=True))[0]


def compute_take_fingerprints(
    scene: Scene, planned_takes: list[takes.Take]
) -> Generator[None, None, list[fingerprints.Fingerprint]]:
    """Return the fingerprints of one armature's takes, or of a take followed by its retargeting source's take."""
    if planned_takes[0].armature == planned_takes[-1].armature:
        return (yield from fingerprints.compute_fingerprints(scene, planned_takes))
    target_fingerprints = yield from fingerprints.compute_fingerprints(scene, planned_takes[:1])
    return target_fingerprints + (yield from fingerprints.compute_fingerprints(scene, planned_takes[1:]))


def get_owner_to_scene_mapping(scene: Scene, take: takes.Take) -> FrameMapping:
    """Return the mapping from the frames of `TakeReference.owner` to the scene frames of `take`."""
    return takes.get_action_to_scene_mapping(scene, take.armature, take.is_solo) if take.action else FrameMapping()


def _build_rejected_entry(clip: Mapping[str, Any], error: str) -> ClipEntry:
    """Return the backend's entry `clip` with every measurement removed, the status "refused", and `error`."""
    empty = {key: type(value)() if isinstance(value, list | bool) else None for key, value in clip.items()}
    names = {key: clip[key] for key in ("source", "armature", "action")}
    view = {key: type(value)() for key, value in clip["view"].items()}
    return cast(ClipEntry, empty | names | {"status": "refused", "error": error, "rig": {}, "view": view})


def _score_takes(
    references: list[TakeReference], planned_takes: list[takes.Take], use_cache: bool
) -> Generator[Step, None, list[Result]]:
    """Return a result for each reference. `planned_takes` has one take for each, then the source's if compared."""
    scene, is_compared = references[0].scene, references[0].is_compared
    to_owner = [get_owner_to_scene_mapping(scene, take).inverse for take in planned_takes]
    take_fingerprints = yield from throttle_steps("Sampling", compute_take_fingerprints(scene, planned_takes))
    results = []
    with open_job(planned_takes[0], is_incremental=use_cache) as job:
        if use_cache and len(planned_takes) == 1:
            yield from sample_cache.sample_take(job, scene, planned_takes[0], take_fingerprints[0])
        else:
            yield from job.sample_takes(scene, planned_takes)
        is_consistent = fingerprints.is_unchanged(take_fingerprints[0])  # no edit occurred between two time slices
        task: TaskName = "compare" if is_compared else "score"
        reply: ScoreReply = yield from job.send_request("Judging", task, NoOptions(), scene)
        for index, (reference, clip) in enumerate(zip(references, reply["clips"], strict=True)):
            inputs = take_fingerprints if is_compared else [take_fingerprints[index]]
            digest = "".join(fingerprint.digest for fingerprint in inputs)
            if error := planned_takes[index].isolation.error:
                results.append(Result(reference, _build_rejected_entry(clip, error), {}, digest, to_owner[index]))
            else:
                with np.load(job.directory / f"heat-{index}.npz") as heat:
                    results.append(Result(reference, clip, dict(heat), digest, to_owner[index]))
                with np.load(job.directory / f"weight-{index}.npz") as weight:
                    results[-1].weight = dict(weight)
            if len(results) % _RESULTS_PER_STEP == 0:
                yield Step("Judging", 1.0)
        if is_consistent:
            sample_cache.store_samples(job, references[0].armature_uid, take_fingerprints[0])
    if not references[0].armature:
        raise ReferenceError
    for result in results:
        result_store.add_result(result)
    update_markers(references[0].scene, references[0].armature, restore_deleted=not use_cache)
    return results
