"""Copies a glTF file with new keys on the edited channels and frames. All other keys are preserved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.formats.clip_diff import ClipDiff, dilate_mask, find_preserved_keys
from motion_judge.formats.gltf.armatures import NodeTree
from motion_judge.formats.gltf.builder import GltfEditor
from motion_judge.formats.gltf.document import GltfFile
from motion_judge.formats.gltf.reader import (
    TRANSFORM_COLUMNS,
    WXYZ_TO_XYZW,
    XYZW_TO_WXYZ,
    GltfTake,
    find_takes,
    read_key_values,
    sample_take,
)
from motion_judge.formats.gltf.sampling import KeyLookup, evaluate_curve
from motion_judge.formats.gltf.schema import ChannelTarget, Interpolation
from motion_judge.formats.pose_chunks import iterate_pose_chunks
from motion_judge.formats.read_context import ReadContext
from motion_judge.formats.selection import Selection
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.intervals import find_runs


@dataclass(frozen=True)
class _Curve:
    key_times: FloatArray  # seconds
    values: FloatArray  # three for each key of a cubic spline
    interpolation: Interpolation

    def sample_values(self, times: FloatArray) -> FloatArray:
        return evaluate_curve(self.values, self.interpolation, KeyLookup.from_times(self.key_times, times)).astype(
            float
        )


def rewrite_gltf(source: Path, diffs: Sequence[ClipDiff], output: Path, output_directory: Path) -> list[Clip]:
    """Copy `source` to `output` with `diffs` applied, and return the clips sampled from the copy.

    `output_directory` is the final location of the copy, to which its URIs are made relative.
    """
    editor = GltfEditor(source)
    for diff, take in zip(diffs, _find_matching_takes(editor.file, diffs), strict=True):
        for node, path, curve in _iter_patched_curves(editor.file, take, diff):
            _write_curve(editor, take, node, path, curve)
    patched_file = GltfFile(source, data := editor.to_bytes())
    tree = NodeTree(patched_file)
    clips = [sample_take(patched_file, tree, take) for take in _find_matching_takes(patched_file, diffs)]
    if source.parent.resolve() != output_directory.resolve():
        editor.relocate_uris(output_directory, patched_file.buffers)
        data = editor.to_bytes()
    output.write_bytes(data)
    return clips


def _find_matching_takes(file: GltfFile, diffs: Sequence[ClipDiff]) -> list[GltfTake]:
    names = [(diff.before.armature, diff.before.action) for diff in diffs]
    selection = Selection(*names[0]) if len(names) == 1 else Selection()
    takes = {
        (take.rig.name, take.name): take
        for take in find_takes(file, NodeTree(file), selection, ReadContext(is_lenient=True))
    }
    return [takes[name] for name in names]


def _iter_patched_curves(file: GltfFile, take: GltfTake, diff: ClipDiff) -> Iterator[tuple[int, str, _Curve]]:
    """Yield the node index, the property name and the new curve of each channel that `diff` changes."""
    changed_bones = {"rotation": dict(diff.find_rotated_bones()), "translation": dict(diff.find_translated_bones())}
    if not any(changed_bones.values()):
        return
    rig, times = take.rig, take.grid.compute_times()
    values = {target: read_key_values(file, take, target[1], sampler) for target, sampler in take.curves.items()}
    mirror_signs, to_parent = _compute_node_space_conversions(take, values, times, diff)
    for path, bones in changed_bones.items():
        for bone, sample_mask in bones.items():
            node = rig.bones[bone]
            if sampler := take.curves.get((node, path)):
                old_curve = _Curve(take.key_times[sampler.input], values[node, path], sampler.interpolation)
            else:
                old_curve = _Curve(
                    times[:1], rig.rest_transforms[None, rig.nodes[node], TRANSFORM_COLUMNS[path]], "LINEAR"
                )
            samples = old_curve.sample_values(times)
            if path == "rotation":
                samples, delta_rotations = (
                    rot.normalize_vectors(samples),
                    diff.compute_delta_rotations(bone, sample_mask),
                )
                delta_rotations[:, 1:] *= mirror_signs[sample_mask, bone]
                quats = rot.multiply_quats(samples[sample_mask][:, XYZW_TO_WXYZ], delta_rotations)
                samples[sample_mask] = quats[:, WXYZ_TO_XYZW]
            else:
                samples[sample_mask] += rot.dot(
                    to_parent[bone][sample_mask], diff.compute_delta_positions(bone, sample_mask)[:, None]
                )
            yield node, path, _splice_keys(old_curve, times, samples, sample_mask)


def _compute_node_space_conversions(
    take: GltfTake, values: dict[tuple[int, str], FloatArray], times: FloatArray, diff: ClipDiff
) -> tuple[FloatArray, dict[int, FloatArray]]:
    """Return the conversions from clip space, which has no scale or mirroring, to node space.

    These are (samples, bones, 3) signs for rotation axes and, per translated bone, (samples, 3, 3) matrices from its
    local axes in the clip to its node's translation.
    """
    rig, translated_bones = take.rig, [bone for bone, _ in diff.find_translated_bones()]
    slots = [rig.nodes[node] for node in rig.bones]
    mirror_signs, to_parent = (
        np.empty((len(times), len(slots), 3), np.float32),
        np.empty((len(translated_bones), len(times), 3, 3)),
    )
    axes = (
        rot.quat_to_matrix(diff.before.get_world_transforms(translated_bones)[0]) if translated_bones else np.empty(0)
    )
    for chunk in iterate_pose_chunks(len(times), len(rig.nodes)):
        transforms = take.sample_transforms(values, times[chunk])
        linear = rig.compute_world_matrices(transforms)[..., :3, :3]
        signs = np.copysign(1, transforms[slots, :, TRANSFORM_COLUMNS["scale"]])
        signs[..., 0] *= np.copysign(1, np.linalg.det(linear[slots]))
        mirror_signs[chunk] = (signs * signs.prod(axis=-1, keepdims=True)).swapaxes(0, 1)
        for index, bone in enumerate(translated_bones):
            parent_slot = rig.parent_slots[slots[bone]]
            world_to_parent = np.linalg.pinv(linear[parent_slot]) if parent_slot >= 0 else np.eye(3)
            to_parent[index, chunk] = world_to_parent @ axes[chunk, index]
    return mirror_signs, dict(zip(translated_bones, to_parent, strict=True))


def _splice_keys(old_curve: _Curve, times: FloatArray, samples: FloatArray, changed_mask: BoolArray) -> _Curve:
    """Return `old_curve` with the keys in the runs of `changed_mask` replaced by `samples`."""
    keyed_mask, is_cubic = dilate_mask(changed_mask), old_curve.interpolation == "CUBICSPLINE"
    if is_cubic:  # splitting a quaternion segment changes its shape, so the whole segment is keyed
        segments = np.searchsorted(old_curve.key_times, times, side="right")
        keyed_mask |= dilate_mask(np.isin(segments, segments[changed_mask]))
    preserved_mask, new_values = find_preserved_keys(old_curve.key_times, times, keyed_mask), samples.copy()
    if samples.shape[1] == 4:
        for run in find_runs(keyed_mask):
            new_values[run.indices] = rot.align_quat_signs(new_values[run.indices])
    if is_cubic:
        new_values = _add_tangents(old_curve, times, new_values, keyed_mask)
    key_times = np.r_[old_curve.key_times[preserved_mask], times[keyed_mask]]
    order = np.argsort(key_times, kind="stable")
    values = np.concatenate(
        [old_curve.values.reshape(-1, *new_values.shape[1:])[preserved_mask], new_values[keyed_mask]]
    )[order]
    is_constant = not np.ptp(old_curve.values, axis=0).any()  # exporters write a constant channel as STEP
    interpolation = "LINEAR" if is_constant and not is_cubic else old_curve.interpolation
    return _Curve(key_times[order], values.reshape(-1, samples.shape[1]), interpolation)


def _add_tangents(old_curve: _Curve, times: FloatArray, samples: FloatArray, keyed_mask: BoolArray) -> FloatArray:
    """Return (samples, 3, width) in-tangents, values and out-tangents. A run's outer tangents follow `old_curve`."""
    slopes = np.gradient(samples, times, axis=0) if len(times) > 1 else 0 * samples
    triples, time_step = np.stack([slopes, samples, slopes], axis=1), 1e-6
    for run in find_runs(keyed_mask):
        for sample_index, side, step in ((run.start, 0, -time_step), (run.end, 2, time_step)):
            triples[sample_index, side] = (
                np.diff(old_curve.sample_values(times[sample_index] + np.array([0, step])), axis=0)[0] / step
            )
    return triples


def _write_curve(editor: GltfEditor, take: GltfTake, node: int, path: str, curve: _Curve) -> None:
    """Set `curve` as the sampler of property `path` of `node`, adding a channel or unsharing a sampler if needed."""
    animation, target = editor.json["animations"][take.animation_index], {"node": node, "path": path}
    channels, samplers = animation["channels"], animation["samplers"]
    channel = next(
        (
            candidate
            for candidate in reversed(channels)
            if ChannelTarget.model_validate(candidate["target"]).resolve_property() == (node, path)
        ),
        None,
    )
    if channel is None:
        channels.append(channel := {"sampler": len(samplers), "target": target})
        samplers.append({})
    elif sum(other_channel["sampler"] == channel["sampler"] for other_channel in channels) > 1:
        samplers.append(dict(samplers[channel["sampler"]]))
        channel["sampler"] = len(samplers) - 1
    samplers[channel["sampler"]].update(
        input=editor.add_accessor(curve.key_times),
        output=editor.add_accessor(curve.values),
        interpolation=curve.interpolation,
    )
    if editor.json["nodes"][node].pop("matrix", None):  # an animated node may not have one
        rest = take.rig.rest_transforms[take.rig.nodes[node]]
        editor.json["nodes"][node].update({name: rest[columns].tolist() for name, columns in TRANSFORM_COLUMNS.items()})
