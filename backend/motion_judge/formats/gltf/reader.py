"""Converts each animation of each armature in a glTF file to a clip."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.formats.gltf.armatures import (
    GltfArmature,
    NodeTree,
    find_armatures,
    find_deforming_nodes,
    get_humanoid_nodes,
)
from motion_judge.formats.gltf.bind_pose import read_bind_pose
from motion_judge.formats.gltf.document import GltfFile
from motion_judge.formats.gltf.meshes import attach_meshes
from motion_judge.formats.gltf.sampling import KeyLookup, SampleGrid, choose_grid, evaluate_curve
from motion_judge.formats.gltf.schema import Animation, AnimationSampler
from motion_judge.formats.names import deduplicate_names
from motion_judge.formats.pose_chunks import iterate_pose_chunks
from motion_judge.formats.read_context import ReadContext
from motion_judge.formats.selection import SELECT_ALL, Selection
from motion_judge.formats.validation import check_size, check_totals, find_invalid_index
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.motion.kinematics import matrices_to_local, record_scales

XYZW_TO_WXYZ, WXYZ_TO_XYZW = [3, 0, 1, 2], [1, 2, 3, 0]
TRANSFORM_COLUMNS = {"translation": slice(0, 3), "rotation": slice(3, 7), "scale": slice(7, 10)}

_Curves = dict[tuple[int, str], AnimationSampler]  # by node and path


@dataclass(frozen=True)
class GltfTake:
    """One animation of one armature, not yet sampled."""

    name: str
    animation_index: int
    rig: "GltfRig"
    curves: _Curves
    key_times: dict[int, FloatArray]  # seconds, by accessor
    grid: SampleGrid

    def sample_transforms(self, values: dict[tuple[int, str], FloatArray], times: FloatArray) -> FloatArray:
        """Return (nodes, times, 10) translation, XYZW rotation and scale. `values` has the key values of each curve."""
        lookups = {accessor: KeyLookup.from_times(key_times, times) for accessor, key_times in self.key_times.items()}
        transforms = np.repeat(self.rig.rest_transforms[:, None], len(times), axis=1)
        for (node, path), sampler in self.curves.items():
            curve = evaluate_curve(values[node, path], sampler.interpolation, lookups[sampler.input])
            transforms[self.rig.nodes[node], :, TRANSFORM_COLUMNS[path]] = curve
        return transforms


def read_gltf(path: Path, selection: Selection = SELECT_ALL, context: ReadContext | None = None) -> list[Clip]:
    """Return the selected clips in metres, Y up. A frame number is a key time multiplied by the clip's frame rate."""
    file, context = GltfFile(path), context or ReadContext()
    tree = NodeTree(file)
    takes: list[GltfTake] = []
    pose_count = 0
    with np.errstate(all="ignore"):  # validation reports overflowed values by bone and frame
        for take in find_takes(file, tree, selection, context):
            with context.capture_errors(take.rig.name, take.name):
                check_size(f"{path} ({take.name})", take.grid.sample_count, len(take.rig.nodes), take.grid.fps)
                takes.append(take)
                pose_count += take.grid.sample_count * len(take.rig.nodes)
            check_totals(str(path), len(takes), pose_count)
        clips = []
        for take in takes:
            with context.capture_errors(take.rig.name, take.name):
                clips.append(sample_take(file, tree, take))
    context.dependencies = file.requested_buffer_paths
    return clips


def find_takes(file: GltfFile, tree: NodeTree, selection: Selection, context: ReadContext) -> Iterator[GltfTake]:
    """Yield a take for each selected animation that has curves on a selected armature."""
    animations, source = file.document.animations, str(file.path)
    curves = [_find_transform_curves(file, animation) for animation in animations]
    animated_nodes = {node for targets in curves for node, _ in targets}
    armatures = [
        armature
        for armature in find_armatures(file, tree, animated_nodes)
        if animated_nodes.intersection(armature.nodes)
    ]
    if not armatures:
        raise file.create_error("no skeleton in it is animated. Export it with its armature and animations.")
    names = deduplicate_names([armature.name for armature in armatures])
    deform_mask = find_deforming_nodes(file, tree)
    rigs = [GltfRig(file, tree, armatures[i], names[i], deform_mask) for i in selection.select_armatures(names, source)]
    default_name = file.path.stem if len(animations) == 1 else "animation"
    actions = deduplicate_names([animation.name or default_name for animation in animations])
    pairs = [
        (animation_index, rig, rig_curves)
        for rig in rigs
        for animation_index, animation_curves in enumerate(curves)
        if (rig_curves := {target: sampler for target, sampler in animation_curves.items() if target[0] in rig.nodes})
    ]
    get_key_times = cache(lambda accessor: _read_key_times(file, accessor))
    for index in selection.select_actions([actions[animation_index] for animation_index, _, _ in pairs], source):
        animation_index, rig, rig_curves = pairs[index]
        key_times = None
        with context.capture_errors(rig.name, actions[animation_index]):
            key_times = {sampler.input: get_key_times(sampler.input) for sampler in rig_curves.values()}
        if key_times:
            grid = choose_grid(np.unique(np.concatenate(list(key_times.values()))))
            yield GltfTake(actions[animation_index], animation_index, rig, rig_curves, key_times, grid)


def _find_transform_curves(file: GltfFile, animation: Animation) -> _Curves:
    curves = {}
    for channel in animation.channels:
        node, path = channel.target.resolve_property()
        if node is not None and path in TRANSFORM_COLUMNS:
            file.get_item(file.document.nodes, node, "node")
            curves[node, path] = file.get_item(animation.samplers, channel.sampler, "sampler")
    return curves


def _read_key_times(file: GltfFile, accessor: int) -> FloatArray:
    key_times = file.read_accessor(accessor, 1)[:, 0].astype(float)
    if find_invalid_index(key_times) or (key_times[1:] < key_times[:-1]).any():
        raise file.create_error(f"the key times in accessor {accessor} are not finite and increasing. Export it again.")
    return key_times


class GltfRig:
    """An armature's skeleton, and the conversion of its node transforms to bone poses."""

    def __init__(
        self, file: GltfFile, tree: NodeTree, armature: GltfArmature, name: str, deform_mask: BoolArray
    ) -> None:
        self.name = name
        self.nodes = {node: slot for slot, node in enumerate(armature.nodes)}
        nodes = [file.document.nodes[node] for node in armature.nodes]
        bones = {node: bone for bone, node in enumerate(armature.bones)}
        self.rest_transforms = np.array([(*node.translation, *node.rotation, *node.scale) for node in nodes], float)
        for slot, node in enumerate(nodes):
            if node.matrix:
                self.rest_transforms[slot] = _matrix_to_transform(np.reshape(node.matrix, (4, 4)).T)
        self.parent_slots = [self.nodes.get(tree.parents[node], -1) for node in armature.nodes]
        self.bones = armature.bones
        self._slots = [self.nodes[node] for node in bones]
        self._parents = tuple(bones.get(tree.parents[node], -1) for node in bones)
        self.rest_matrices = self.compute_bone_matrices(self.rest_transforms[:, None])[0]
        rotations, positions = matrices_to_local(self._parents, self.rest_matrices)
        bone_deform_mask = deform_mask[list(bones)]
        skeleton = Skeleton(
            names=deduplicate_names([tree.names[node] for node in bones]),
            parents=self._parents,
            rest_rotations=rotations,
            rest_positions=positions,
            tip_offsets=np.zeros_like(positions),
            bind_pose=read_bind_pose(file, armature.bones, self._parents, self.rest_matrices),
            deform_mask=bone_deform_mask if bone_deform_mask.any() else None,
            declared_roles=tuple(
                (role, bones[node]) for role, node in get_humanoid_nodes(file.document).items() if node in bones
            ),
        )
        self.skeleton = attach_meshes(file, tree, armature.bones, skeleton, self.rest_matrices)

    def compute_bone_matrices(self, transforms: FloatArray) -> FloatArray:
        """Return (samples, bones, 4, 4) world matrices from (nodes, samples, 10) translation, rotation and scale."""
        return self.compute_world_matrices(transforms)[self._slots].swapaxes(0, 1)

    def compute_world_matrices(self, transforms: FloatArray) -> FloatArray:
        """Return (nodes, samples, 4, 4) world matrices from (nodes, samples, 10) local `transforms`."""
        matrices = np.zeros((*transforms.shape[:2], 4, 4))
        translations, quats, scales = (transforms[..., columns] for columns in TRANSFORM_COLUMNS.values())
        rotations = rot.quat_to_matrix(rot.normalize_vectors(quats[..., XYZW_TO_WXYZ]))
        matrices[..., :3, :3], matrices[..., :3, 3] = rotations * scales[..., None, :], translations
        matrices[..., 3, 3] = 1
        for slot, parent in enumerate(self.parent_slots):
            if parent >= 0:
                matrices[slot] = matrices[parent] @ matrices[slot]
        return matrices


def _matrix_to_transform(matrix: FloatArray) -> FloatArray:
    """Decompose a (4, 4) `matrix` into (10,) translation, XYZW rotation and scale. glTF forbids shear."""
    scale = np.copysign(rot.compute_norm(matrix[:3, :3].T), np.linalg.det(matrix[:3, :3]))
    quat = rot.matrix_to_quat(matrix[:3, :3] / np.where(scale == 0, 1, scale))
    return np.concatenate([matrix[:3, 3], quat[WXYZ_TO_XYZW], scale])


def sample_take(file: GltfFile, tree: NodeTree, take: GltfTake) -> Clip:
    """Evaluate `take` on its sample grid. Raise JudgeError if a transform is NaN or out of range."""
    rig, times = take.rig, take.grid.compute_times()
    first_frame = float(round(times[0] * take.grid.fps))
    values = {target: read_key_values(file, take, target[1], sampler) for target, sampler in take.curves.items()}
    rotations = np.empty((len(times), len(rig.skeleton.names), 4), np.float32)
    positions = np.empty((len(times), len(rig.skeleton.names), 3), np.float32)
    scales: dict[int, FloatArray] = {}
    for chunk in iterate_pose_chunks(len(times), len(rig.nodes)):
        transforms = take.sample_transforms(values, times[chunk])
        if index := find_invalid_index(transforms):
            bone, frame = tree.names[list(rig.nodes)[index[0]]], first_frame + chunk.start + index[1]
            raise file.create_error(
                f"'{bone}' holds {transforms[index]:g} on frame {frame:g} of {take.name}. Repair that key."
            )
        matrices = rig.compute_bone_matrices(transforms)
        rotations[chunk], positions[chunk] = matrices_to_local(rig.skeleton.parents, matrices)
        record_scales(scales, matrices, rig.rest_matrices, chunk, len(times))
    key_counts = [len(keys) for keys in take.key_times.values()]
    return Clip(
        rig.skeleton,
        rotations,
        positions,
        take.grid.fps,
        first_frame=first_frame,
        source=str(file.path),
        armature=rig.name,
        action=take.name,
        up_axis="y",
        scales=scales,
        has_sparse_keys=2 * max(key_counts) < len(times),
    )


def read_key_values(file: GltfFile, take: GltfTake, path: str, sampler: AnimationSampler) -> FloatArray:
    """Return the output values of `sampler`: (keys, 4) for rotations, else (keys, 3). A cubic key has three rows."""
    values = file.read_accessor(sampler.output, 4 if path == "rotation" else 3)
    expected_count = len(take.key_times[sampler.input]) * (3 if sampler.interpolation == "CUBICSPLINE" else 1)
    if len(values) != expected_count:
        raise file.create_error(
            f"accessor {sampler.output} of {take.name} has {len(values)} values for {expected_count} keys."
        )
    return values
