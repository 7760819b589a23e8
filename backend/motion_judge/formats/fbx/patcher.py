"""Copies a binary FBX file with new keys on the curves and frames that change."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.formats.clip_diff import ClipDiff, dilate_mask
from motion_judge.formats.fbx.binary import BinaryFile
from motion_judge.formats.fbx.curve_editor import CurveEditor
from motion_judge.formats.fbx.document import FbxDocument
from motion_judge.formats.fbx.elements import FbxError, prefix_errors
from motion_judge.formats.fbx.header import read_header
from motion_judge.formats.fbx.layers import BlendMode, Layer
from motion_judge.formats.fbx.reader import read_document, sample_take
from motion_judge.formats.fbx.takes import FbxTake, find_takes
from motion_judge.formats.fbx.transforms import ROTATION, SCALING, TRANSLATION, angles_to_quat, get_axis_indices
from motion_judge.formats.pose_chunks import iterate_pose_chunks
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.euler import replace_rotations


class _BoneSamples(NamedTuple):
    """The unedited state of one bone on each sample."""

    values: FloatArray  # (samples, 3, 3) of TRANSFORM_PROPERTIES, with all layers blended
    axis_signs: FloatArray  # (samples, 3) from a rotation axis in the clip, which has no mirroring, to the node
    translation_bases: FloatArray  # (samples, 3, 3)


def rewrite_fbx(source: Path, diffs: Sequence[ClipDiff], output: Path) -> list[Clip]:
    """Copy `source` to `output` with `diffs` applied, and return their clips as read from the copy."""
    with prefix_errors(source), np.errstate(all="ignore"):
        file = BinaryFile(source.read_bytes())
        document = FbxDocument(file.root, read_header(source))
        editor = CurveEditor(document)
        for diff, take in zip(diffs, _find_matching_takes(document, diffs), strict=True):
            _patch_take(editor, take, diff)
        file.write_file(output)
        return [sample_take(take, str(source)) for take in _find_matching_takes(read_document(output), diffs)]


def _find_matching_takes(document: FbxDocument, diffs: Sequence[ClipDiff]) -> list[FbxTake]:
    takes = {(take.rig.armature.name, take.name): take for take in find_takes(document)}
    names = [(diff.before.armature, diff.before.action) for diff in diffs]
    if missing_names := [name for name in names if name not in takes]:
        raise FbxError(f"the take '{missing_names[0][1]}' cannot be rewritten. Merge its layers and export it again.")
    return [takes[name] for name in names]


def _patch_take(editor: CurveEditor, take: FbxTake, diff: ClipDiff) -> None:
    rotated_bones, translated_bones = dict(diff.find_rotated_bones()), dict(diff.find_translated_bones())
    bones = sorted(rotated_bones | translated_bones)
    if not bones:
        return
    hierarchy, world_rotations = take.rig.hierarchy, diff.before.get_world_transforms(bones)[0].astype(float)
    for index, (bone, samples) in enumerate(zip(bones, _sample_bones(take, bones), strict=True)):
        node, delta_translations = take.rig.bone_nodes[bone], np.zeros((len(diff.before), 3))
        if (sample_mask := translated_bones.get(bone)) is not None:
            shifts = rot.rotate_vectors(
                world_rotations[sample_mask, index], diff.compute_delta_positions(bone, sample_mask)
            )
            delta_translations[sample_mask] = rot.dot(
                np.linalg.pinv(samples.translation_bases[sample_mask]), shifts[:, None]
            )
        if (sample_mask := rotated_bones.get(bone)) is not None:
            order, old_angles = hierarchy.orders[node], samples.values[:, ROTATION]
            new_angles = _apply_delta_rotations(take, diff, bone, samples, sample_mask)
            _write_rotations(editor, take, node, old_angles, new_angles, sample_mask)
            # The clip rotates a bone about its origin, and the file about its pivot.
            offsets = hierarchy.compute_pivot_offsets(node, samples.values[:, SCALING])
            old_offsets, new_offsets = (
                rot.rotate_vectors(hierarchy.compute_local_rotations(node, angles, order), offsets)
                for angles in (old_angles, new_angles)
            )
            delta_translations += old_offsets - new_offsets
        if (sample_mask := delta_translations.any(axis=1)).any():
            layer, translations = _sample_editable_layer(take, node, TRANSLATION)
            _write_keys(editor, take, layer, node, TRANSLATION, translations + delta_translations, sample_mask)


def _sample_bones(take: FbxTake, bones: list[int]) -> list[_BoneSamples]:
    nodes, times = [take.rig.bone_nodes[bone] for bone in bones], take.grid.compute_times()
    chunks = []
    for chunk in iterate_pose_chunks(len(times), len(take.rig.models)):
        values = take.animation.evaluate(times[chunk])
        poses = take.rig.hierarchy.evaluate(values)
        signs = np.copysign(1, poses.scales[nodes])
        signs[..., 0] *= np.copysign(1, np.linalg.det(poses.matrices[nodes, ..., :3]))
        chunks.append((values[nodes], signs * signs.prod(axis=-1, keepdims=True), poses.translation_bases[nodes]))
    return list(map(_BoneSamples, *(np.concatenate(arrays, axis=1) for arrays in zip(*chunks, strict=True))))


def _apply_delta_rotations(
    take: FbxTake, diff: ClipDiff, bone: int, samples: _BoneSamples, sample_mask: BoolArray
) -> FloatArray:
    """Return the (samples, 3) blended Lcl Rotation of `bone` after the edit."""
    hierarchy, node = take.rig.hierarchy, take.rig.bone_nodes[bone]
    order, post_rotation, angles = hierarchy.orders[node], hierarchy.post_rotations[node], samples.values[:, ROTATION]
    delta_rotations = diff.compute_delta_rotations(bone, sample_mask)
    delta_rotations[:, 1:] *= samples.axis_signs[sample_mask]
    delta_rotations = rot.multiply_quats(rot.get_relative_quats(post_rotation, delta_rotations), post_rotation)
    quats = rot.multiply_quats(angles_to_quat(angles[sample_mask], order), delta_rotations)
    return _replace_angles(angles, sample_mask, quats, order)


def _write_rotations(
    editor: CurveEditor,
    take: FbxTake,
    node: int,
    old_angles: FloatArray,
    new_angles: FloatArray,
    sample_mask: BoolArray,
) -> None:
    """Edit one layer so that the blended rotation of `node` changes from `old_angles` to `new_angles`."""
    layer, angles = _sample_editable_layer(take, node, ROTATION)
    key, order = (take.rig.models[node], ROTATION), take.rig.hierarchy.orders[node]
    if any(upper.composes_rotation for upper in take.layers[take.layers.index(layer) + 1 :] if key in upper.channels):
        old_quats, new_quats, layer_quats = (
            angles_to_quat(array[sample_mask], order) for array in (old_angles, new_angles, angles)
        )
        layer_quats = rot.multiply_quats(new_quats, rot.get_relative_quats(old_quats, layer_quats))
        angles = _replace_angles(angles, sample_mask, layer_quats, order)
    else:
        angles = angles + (new_angles - old_angles)
    _write_keys(editor, take, layer, node, ROTATION, angles, sample_mask)


def _replace_angles(angles: FloatArray, sample_mask: BoolArray, quats: FloatArray, order: str) -> FloatArray:
    columns = get_axis_indices(order)
    return replace_rotations(angles[:, columns], sample_mask, quats, order)[:, np.argsort(columns)]


def _sample_editable_layer(take: FbxTake, node: int, kind: int) -> tuple[Layer, FloatArray]:
    """Return the last layer that replaces the property `kind` of `node`, and its (samples, 3) values.

    The layers above it must be additive, so that they pass a change on.
    """
    times, model = take.grid.compute_times(), take.rig.models[node]
    for layer in reversed(take.layers):
        channel, weights = layer.channels.get((model, kind)), layer.compute_weights(times)
        if layer.is_base or (channel and layer.blend_mode != BlendMode.ADDITIVE and weights.any()):
            if weights.min() < 1:
                break
            fallback = take.animation.get_fallback(layer, node, kind)
            return layer, channel.evaluate(times, fallback) if channel else np.tile(fallback, (len(times), 1))
    raise FbxError(
        f"in '{take.name}', no layer has full weight on '{take.document.get_name(model)}', so none can hold the fix. "
        "Merge the take's layers and export it again."
    )


def _write_keys(
    editor: CurveEditor, take: FbxTake, layer: Layer, node: int, kind: int, samples: FloatArray, sample_mask: BoolArray
) -> None:
    editor.write_keys(layer, take.rig.models[node], kind, take.grid.compute_times(), samples, dilate_mask(sample_mask))
