"""The mapper's view of a skeleton: a tree of labelled joints in the rest pose and a few sampled poses."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import local_to_world
from motion_judge.rig.mapping.name_parser import BoneLabel

SAMPLED_FRAME_COUNT = 8
MIN_DEFORM_BONE_COUNT = 10  # with fewer, the flags describe a prop and not the body
CONTROL_BONE_PENALTY = 1.2  # score; a non-deform bone may follow only IK or only FK
_MIN_ANIMATED_ANGLE = 0.01  # radians; smaller deviations from the rest rotation are numerical noise


class SkeletonGraph:
    """A bone hierarchy with labels. Distances use the rest pose, so they are the same for every action.

    The rest pose may have arbitrary rotations, so `world_positions` also includes poses sampled from the clip.
    """

    def __init__(self, clip: Clip, labels: Sequence[BoneLabel]) -> None:
        skeleton = clip.skeleton
        self.labels = labels
        self.parents = skeleton.parents
        self.bones = range(len(self.parents))
        frames = np.linspace(0, len(clip) - 1, min(len(clip), SAMPLED_FRAME_COUNT)).astype(int)
        rotations = np.concatenate([skeleton.rest_rotations[None], clip.rotations[frames]], dtype=np.float64)
        offsets = np.concatenate([skeleton.rest_positions[None], clip.positions[frames]], dtype=np.float64)
        nonzero_offset_counts = np.count_nonzero(offsets.any(axis=-1), axis=-1)
        # The bones get their lengths from position channels alone.
        if 2 * nonzero_offset_counts[0] < nonzero_offset_counts[-1]:
            rotations[0], offsets[0] = rotations[-1], offsets[-1]
        world_rotations, world_positions = local_to_world(self.parents, rotations, offsets)
        self.world_positions: FloatArray = world_positions  # (poses, bones, 3); pose 0 is the rest pose
        self.tip_lengths: list[float] = rot.compute_norm(skeleton.tip_offsets).tolist()
        self._rest_positions: list[list[float]] = world_positions[0].tolist()
        self._world_rotations, self._local_rotations = (
            world_rotations,
            np.concatenate([skeleton.rest_rotations[None], clip.rotations[frames]]),
        )

        deform_masks = [
            [label.is_deform for label in labels],
            [] if skeleton.deform_mask is None else skeleton.deform_mask.tolist(),
        ]
        self.deform_mask: list[bool] = next(
            (mask for mask in deform_masks if sum(mask) >= MIN_DEFORM_BONE_COUNT), [True] * len(labels)
        )

        self.children: list[list[int]] = [[] for _ in self.bones]
        self.subtree_lengths = [0.0] * len(labels)  # longest path from each joint to a leaf
        self.subtree_sizes = [1] * len(labels)  # bones in each subtree
        for bone in reversed(self.bones):
            if (parent := self.parents[bone]) >= 0:
                self.children[parent].append(bone)
                self.subtree_lengths[parent] = max(
                    self.subtree_lengths[parent], self.subtree_lengths[bone] + self.get_distance(parent, bone)
                )
                self.subtree_sizes[parent] += self.subtree_sizes[bone]
        self.depths = [0] * len(labels)
        self._preorder_indices = [0] * len(labels)  # depth first, so that a subtree is a range
        next_indices = {-1: 0}
        for bone, parent in enumerate(self.parents):
            self.depths[bone] = self.depths[parent] + 1 if parent >= 0 else 0
            self._preorder_indices[bone] = next_indices[parent]
            next_indices[bone], next_indices[parent] = (
                next_indices[parent] + 1,
                next_indices[parent] + self.subtree_sizes[bone],
            )

    def score_name(self, bone: int, part: str) -> float:
        """Return the score of `bone` for `part`, from its name and deform flag."""
        return self.labels[bone].score_part(part) - CONTROL_BONE_PENALTY * (not self.deform_mask[bone])

    def find_named_bones(self, part: str, side: str = "") -> list[int]:
        """Return the bones on `side` whose names match `part`, by descending score."""
        matches = [bone for bone, label in enumerate(self.labels) if part in label.part_scores and label.side == side]
        return sorted(matches, key=lambda bone: -self.score_name(bone, part))

    def get_distance(self, a: int, b: int) -> float:
        """Return the rest-pose distance between joints `a` and `b` in source units."""
        return math.dist(self._rest_positions[a], self._rest_positions[b])

    def rotate_rest_vector(self, bone: int, vector: FloatArray) -> FloatArray:
        """Return (poses, 3) the world-space rest-pose `vector`, rotated with `bone` in each pose."""
        return rot.rotate_vectors(
            self._world_rotations[:, bone], rot.rotate_vectors(rot.invert_quats(self._world_rotations[0, bone]), vector)
        )

    def is_animated(self, bone: int) -> bool:
        """Return whether the local rotation of `bone` differs from its rest rotation in any sampled pose."""
        return bool(
            rot.compute_angle(self._local_rotations[0, bone], self._local_rotations[:, bone]).max()
            > _MIN_ANIMATED_ANGLE
        )

    def find_farthest_descendant(self, bone: int) -> int:
        """Return the leaf at the end of the longest path down from `bone`."""
        while children := self.children[bone]:
            bone = max(
                children, key=lambda child: self.subtree_lengths[child] + self.get_distance(self.parents[child], child)
            )
        return bone

    def is_ancestor(self, ancestor: int, bone: int) -> bool:
        """Return whether `ancestor` is `bone` or one of its ancestors."""
        return 0 <= self._preorder_indices[bone] - self._preorder_indices[ancestor] < self.subtree_sizes[ancestor]

    def iterate_ancestors(self, bone: int) -> Iterator[int]:
        """Yield the ancestors of `bone`, from its parent to the root."""
        while (bone := self.parents[bone]) >= 0:
            yield bone

    def find_lowest_common_ancestor(self, a: int, b: int) -> int | None:
        """Return the deepest proper ancestor of `a` whose subtree contains `b`, or None."""
        return next((bone for bone in self.iterate_ancestors(a) if self.is_ancestor(bone, b)), None)

    def find_deform_bone(self, bone: int, max_distance: float) -> int:
        """Return the deform bone within `max_distance` that is best aligned with control `bone`, else `bone`."""
        if self.deform_mask[bone]:
            return bone
        nearby_bones = [
            other for other in self.bones if self.deform_mask[other] and self.get_distance(bone, other) < max_distance
        ]
        # As Blender's bones point.
        directions = rot.rotate_vectors(self._world_rotations[0, [bone, *nearby_bones]], np.array([0.0, 1.0, 0.0]))
        return nearby_bones[int(np.argmax(directions[1:] @ directions[0]))] if nearby_bones else bone


def compute_pose_median(values: FloatArray) -> FloatArray:
    """Return the upper median of `values` over axis 0, the poses."""
    median: FloatArray = np.sort(values, axis=0)[len(values) // 2]
    return median
