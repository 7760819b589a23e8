"""Converts each take of each armature in an FBX 7 file to a clip."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.fbx.ascii import parse_ascii
from motion_judge.formats.fbx.binary import BinaryFile
from motion_judge.formats.fbx.document import FbxDocument
from motion_judge.formats.fbx.elements import FbxError, check_limit, prefix_errors
from motion_judge.formats.fbx.header import read_header
from motion_judge.formats.fbx.takes import FbxTake, find_takes
from motion_judge.formats.fbx.timing import SceneClock
from motion_judge.formats.pose_chunks import iterate_pose_chunks
from motion_judge.formats.read_context import ReadContext
from motion_judge.formats.selection import SELECT_ALL, Selection
from motion_judge.formats.validation import check_size, check_totals, find_invalid_index
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import matrices_to_local, record_scales

MAX_KEYS = 200_000_000  # in the selected takes of one file
_MIN_UNREAD_SAMPLES = 0.99  # keys that reach this far outside the take's span get a note


def read_fbx(path: Path, selection: Selection = SELECT_ALL, context: ReadContext | None = None) -> list[Clip]:
    """Return the selected clips in metres, Z up."""
    context = context or ReadContext()
    with prefix_errors(path), np.errstate(all="ignore"):  # validation reports overflowed values by bone and frame
        selected_takes = _select_takes(find_takes(read_document(path)), selection, str(path))
        check_limit(sum(take.count_keys() for take in selected_takes), MAX_KEYS, "keys")
        takes, pose_count = [], 0
        for take in selected_takes:
            with context.capture_errors(take.rig.armature.name, take.name), prefix_errors(f"{path} ({take.name})"):
                check_size(f"{path} ({take.name})", take.grid.sample_count, len(take.rig.models), take.grid.fps)
                takes.append(take)
                pose_count += take.grid.sample_count * len(take.rig.models)
        check_totals(str(path), len(takes), pose_count)
        clips = []
        for take in takes:
            with context.capture_errors(take.rig.armature.name, take.name), prefix_errors(f"{path} ({take.name})"):
                clips.append(sample_take(take, str(path)))
    return clips


def read_document(path: Path) -> FbxDocument:
    header, data = read_header(path), path.read_bytes()
    return FbxDocument(BinaryFile(data).root if header.is_binary else parse_ascii(data), header)


def sample_take(take: FbxTake, source: str) -> Clip:
    """Evaluate `take` on its sample grid. Raise FbxError if a transform is NaN or out of range."""
    rig, skeleton, times = take.rig, take.rig.skeleton, take.grid.compute_times()
    clock = SceneClock.from_document(take.document)
    rotations = np.empty((len(times), len(skeleton.names), 4), np.float32)
    positions = np.empty((len(times), len(skeleton.names), 3), np.float32)
    scales: dict[int, FloatArray] = {}
    for chunk in iterate_pose_chunks(len(times), len(rig.models)):
        values = take.animation.evaluate(times[chunk])
        if index := find_invalid_index(values):
            name, frame = take.document.get_name(rig.models[index[0]]), clock.seconds_to_frame(times[chunk][index[1]])
            raise FbxError(f"'{name}' holds {values[index]:g} on frame {frame:g}. Repair that key.")
        if rig.hierarchy.is_rigid(values):
            rotations[chunk], positions[chunk] = rig.hierarchy.evaluate_rigid(values, rig.bone_nodes)
            continue
        matrices = rig.hierarchy.evaluate(values).matrices[rig.bone_nodes].swapaxes(0, 1).astype(np.float32)
        rotations[chunk], positions[chunk] = matrices_to_local(skeleton.parents, matrices)
        record_scales(scales, matrices, rig.default_matrices, chunk, len(times))
    return Clip(
        skeleton,
        rotations,
        positions,
        take.grid.fps,
        first_frame=clock.seconds_to_frame(take.grid.start),
        frame_step=clock.numbering_rate / take.grid.fps,
        source=source,
        armature=rig.armature.name,
        action=take.name,
        up_axis="z",
        scales=scales,
        has_sparse_keys=2 * max(curve.key_count for curve in take.curves) < len(times),
        notes=tuple(_iter_notes(take, clock, times)),
    )


def _select_takes(takes: list[FbxTake], selection: Selection, source: str) -> list[FbxTake]:
    armatures = list(dict.fromkeys(take.rig.armature.name for take in takes))
    selected_armatures = {armatures[index] for index in selection.select_armatures(armatures, source)}
    takes = [take for take in takes if take.rig.armature.name in selected_armatures]
    return [takes[index] for index in selection.select_actions([take.name for take in takes], source)]


def _iter_notes(take: FbxTake, clock: SceneClock, times: FloatArray) -> Iterator[str]:
    document, (first_key, last_key) = take.document, take.key_range
    if max(times[0] - first_key, last_key - times[-1]) * take.grid.fps > _MIN_UNREAD_SAMPLES:
        frames = [f"{clock.seconds_to_frame(time):g}" for time in (times[0], times[-1], first_key, last_key)]
        yield "The take spans frames {} to {}, so its other keys, from frame {} to {}, are not read.".format(*frames)
    constrained_models = (
        model
        for model in take.rig.models
        if any(name.lower().startswith(b"constrained") for _, name in document.list_targets(model, b"Constraint"))
    )
    if (model := next(constrained_models, None)) is not None:
        yield f"Constraints, such as that on '{document.get_name(model)}', are not evaluated. Bake them on export."
