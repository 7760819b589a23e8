"""Finds the pelvis, spine, neck, head and clavicles, given the limb assignment."""

from itertools import pairwise, takewhile

import numpy as np

from motion_judge.motion import rotations as rot
from motion_judge.rig.mapping.limb_candidates import LimbCandidate
from motion_judge.rig.mapping.limb_pairs import LimbAssignment, has_standing_rest_pose
from motion_judge.rig.mapping.skeleton_graph import SkeletonGraph, compute_pose_median

TYPICAL_HEAD_HEIGHT = 0.35  # torso lengths from the shoulder joints up to the head joint
SAME_JOINT_TOLERANCE = 0.01  # torso lengths; closer joints are coincident
_RAISED_ARM_COSINE = 0.95  # to the torso axis; above this an arm cannot be distinguished from the neck
_MIN_TORSO_TO_ARM_RATIO = 0.5  # lower bound on the torso length, for rigs with a degenerate torso
_MIN_SPINE_HEIGHT = -1.3  # torso lengths; lower bones are floor-level roots
_MIN_CLAVICLE_HEIGHT = -0.7  # torso lengths; lower bones belong to the pelvis or waist
_MIN_CLAVICLE_FRACTION = 0.6  # of the longest candidate's distance to the shoulder; excludes shoulder helpers
_MIN_CLAVICLE_LENGTH = 0.05  # torso lengths; shorter bones are offsets
_MIN_UNNAMED_SPINE_SCORE = -2  # excludes bones that are named as another part
_MIN_VERTEBRA_LENGTH = 0.04  # torso lengths; shorter unnamed bones are pivots
_MIN_CHEST_ABOVE_HIPS = 0.3  # torso lengths; separates a chest from a root at pelvis height
_MAX_CHEST_HEIGHT = 0.2  # torso lengths; higher bones belong to the neck or head
_MIN_UPRIGHT_COSINE = 0.7  # to the torso axis; a bone inclined over about 45 degrees marks the gaze direction
_MIN_CROWN_LENGTH = 0.36  # torso lengths; a leaf this far from its parent spans the head, not the neck
_MIN_CROWN_HEIGHT = 0.5  # torso lengths; above the typical head joint
_MIN_MARKER_PARENT_HEIGHT = 0.17  # torso lengths; a lower parent is the neck, not the head
_MAX_HEAD_SPAN = 0.4  # torso lengths; longer bones get no additional score
_NECKLESS_PENALTY = 0.15  # score; breaks ties in favour of a head above a neck
_MAX_HEAD_HEIGHT_PENALTY = 1.2  # score; allows for long necks
_SPINE_NAME_COMPENSATION = 2.5  # score; cancels the name mismatch, as some rigs number the spine up to the head
_MAX_NAMED_POSITION_PENALTY = 2.5  # score; position alone cannot reject a bone that is named as the head
_MAX_POSITION_PENALTY = 9  # score; enough to reject any unnamed bone
_MIN_HEAD_HEIGHT = -0.1  # torso lengths; an unnamed head is not below the shoulders
_MIN_HEAD_SCORE = -2  # below this, the rig has no head
_HEIGHT_TOLERANCE = 0.02  # torso lengths; smaller differences count as the same height
_MAX_CHEST_LATERAL_OFFSET = 0.05  # torso lengths; a chest lies on the midline
_CHEST_MARGIN = 0.2  # torso lengths that a side-branch chest must be above its parent and below the shoulders
_MIN_BACK_HEIGHT = -1.1  # torso lengths; slightly below the hip joints
_MIN_SPINE_NAME_SCORE = 2  # excludes ambiguous words and helper bones
_MIN_HIPS_NAME_SCORE = 1.5  # excludes generic words, such as "root"
_MAX_PELVIS_DISTANCE = 0.65  # torso lengths from the hip joints; separates a pelvis from a floor-level root
_MAX_CENTERED_PELVIS_DISTANCE = 0.05  # torso lengths; a parent this close to the hip midpoint is the pelvis
_MAX_PELVIS_DISTANCE_RATIO = 0.25  # that parent must also be much closer than the thighs' common ancestor


class TorsoMapper:
    """Locates each bone relative to the axis from the hip midpoint to the shoulder midpoint.

    Distances are in torso lengths, the length of that axis. `heights` are 0 at the shoulders and -1 at the hips.
    """

    def __init__(self, graph: SkeletonGraph, assignment: LimbAssignment) -> None:
        self.graph, self.assignment = graph, assignment
        top = assignment.arms.midpoint
        if assignment.legs:
            bottom = assignment.legs.midpoint
        else:
            ancestors = [*graph.iterate_ancestors(assignment.arms.first.upper)] or [assignment.arms.first.upper]
            distances = compute_pose_median(rot.compute_norm(graph.world_positions[:, ancestors] - top[:, None]))
            bottom = graph.world_positions[:, ancestors[int(np.argmin(abs(distances - assignment.arms.length)))]]
        # The rest pose gives the same result for every action. It is unusable if the arms are parallel to the neck.
        is_arm_raised = (
            assignment.arms.compute_directions(graph)[0] @ rot.normalize_vectors(top - bottom)[0] > _RAISED_ARM_COSINE
        )
        self.uses_rest_pose = has_standing_rest_pose(graph, assignment) and not is_arm_raised.all()
        poses = slice(0, 1) if self.uses_rest_pose else slice(1, None)
        axis, left = (top - bottom)[poses, None], assignment.arms.lateral_axis[poses, None]
        self.torso_length = max(
            float(compute_pose_median(rot.compute_norm(axis))[0]), _MIN_TORSO_TO_ARM_RATIO * assignment.arms.length
        )
        offsets = (graph.world_positions - top[:, None])[poses] / self.torso_length
        self.heights: list[float] = compute_pose_median(rot.dot(offsets, rot.normalize_vectors(axis))).tolist()
        self.lateral_offsets: list[float] = compute_pose_median(abs(rot.dot(offsets, left))).tolist()
        self.forward_offsets: list[float] = compute_pose_median(
            abs(rot.dot(offsets, rot.normalize_vectors(rot.cross(left, axis))))
        ).tolist()
        self.hip_distances: list[float] = (
            compute_pose_median(rot.compute_norm(graph.world_positions - bottom[:, None])[poses]) / self.torso_length
        ).tolist()
        self.limbs = [limb for pair in assignment if pair for limb in pair.limbs]

    def assign_roles(self) -> dict[str, int]:
        """Return the bone indices of those of hips, spine, chest, neck and head that the rig has."""
        graph = self.graph
        head = self._find_head()
        spine_chain = self._find_spine_chain(head)
        hips = self._find_hips(spine_chain)
        if hips is None:
            return {}
        inverted_spine = self._find_inverted_spine(hips)
        spine_chain = [
            bone for bone in spine_chain if not graph.is_ancestor(bone, hips) and self.heights[bone] > _MIN_SPINE_HEIGHT
        ]
        spine_chain, chest = (
            (inverted_spine + spine_chain, len(inverted_spine) - 1)
            if inverted_spine
            else (spine_chain, self._find_chest_index(spine_chain, hips))
        )
        back_bones, bones_above_chest = spine_chain[: chest + 1], spine_chain[chest + 1 :]
        necks = [bone for bone in bones_above_chest if "neck" in graph.labels[bone].part_scores]
        necks = (
            necks
            or [bone for bone in bones_above_chest if "spine" not in graph.labels[bone].part_scores]
            or bones_above_chest
        )
        back_bones = [bone for bone, child in pairwise(back_bones) if self._is_vertebra(bone, child)] + back_bones[-1:]
        roles = {
            "hips": hips,
            "spine": back_bones[0] if len(back_bones) > 1 else None,
            "chest": back_bones[-1] if back_bones else None,
            "neck": necks[0] if necks else None,
            "head": head,
        }
        return {role: bone for role, bone in roles.items() if bone is not None}

    def find_clavicle(self, arm: LimbCandidate, head: int | None, side: str) -> int | None:
        """Return the bone that connects the chest to the upper joint of `arm`, or None."""
        graph = self.graph
        opposite_bone = next((other.upper for other in self.assignment.arms.limbs if other != arm), head or 0)
        between = list(
            takewhile(lambda bone: not graph.is_ancestor(bone, opposite_bone), graph.iterate_ancestors(arm.upper))
        )
        name_scores = {
            bone: graph.score_name(bone, "shoulder") + (bone in between) + 0.01 * graph.depths[bone]
            for bone in graph.find_named_bones("shoulder", side)
            if SAME_JOINT_TOLERANCE * self.torso_length < graph.get_distance(bone, arm.upper) < self.torso_length
            and not graph.is_ancestor(arm.upper, bone)
        }
        if name_scores:
            return self._get_deform_bone(max(name_scores, key=name_scores.__getitem__))
        distances = {
            bone: graph.get_distance(bone, arm.upper) for bone in between if self.heights[bone] > _MIN_CLAVICLE_HEIGHT
        }
        long_bones = [
            bone
            for bone, distance in distances.items()
            if distance
            > max(_MIN_CLAVICLE_FRACTION * max(distances.values()), _MIN_CLAVICLE_LENGTH * self.torso_length)
        ]
        return self._get_deform_bone(long_bones[0]) if long_bones else None

    def _is_vertebra(self, bone: int, child: int) -> bool:
        """Return whether `bone` is named as a spine bone, or is unnamed and longer than `_MIN_VERTEBRA_LENGTH`."""
        name_score = self.graph.score_name(bone, "spine")
        return name_score > 0 or (
            name_score > _MIN_UNNAMED_SPINE_SCORE
            and self.graph.get_distance(bone, child) > _MIN_VERTEBRA_LENGTH * self.torso_length
        )

    def _find_inverted_spine(self, hips: int) -> list[int]:
        """Return the bones from the waist to the chest if `hips` is a descendant of the chest, else an empty list."""
        graph, arms = self.graph, self.assignment.arms
        chest = graph.find_lowest_common_ancestor(arms.first.upper, arms.last.upper)
        if (
            chest is None
            or not graph.is_ancestor(chest, hips)
            or not self.heights[hips] + _MIN_CHEST_ABOVE_HIPS < self.heights[chest] < _MAX_CHEST_HEIGHT
        ):
            return []
        return list(takewhile(lambda bone: graph.is_ancestor(chest, bone), graph.iterate_ancestors(hips)))

    def _get_deform_bone(self, bone: int) -> int:
        return self.graph.find_deform_bone(bone, SAME_JOINT_TOLERANCE * self.torso_length)

    def _find_head(self) -> int | None:
        """Return the best head candidate by name, length, child count and position relative to the torso, or None."""
        graph = self.graph
        chest = graph.find_lowest_common_ancestor(self.assignment.arms.first.upper, self.assignment.arms.last.upper)
        feet = [leg.end for leg in self.limbs[len(self.assignment.arms.limbs) :] if leg.end is not None]
        toes_have_markers = any(
            graph.depths[graph.find_farthest_descendant(foot)] > graph.depths[foot] + 1 for foot in feet
        )

        def is_marker(bone: int) -> bool:
            """Return whether `bone` is a leaf that only marks the top of the head or the gaze direction."""
            parent = graph.parents[bone]
            if graph.children[bone] or parent < 0:
                return False
            length = graph.get_distance(parent, bone) / self.torso_length
            points_forward = (
                self.uses_rest_pose and self.heights[bone] - self.heights[parent] < _MIN_UPRIGHT_COSINE * length
            )
            is_crown = length > _MIN_CROWN_LENGTH and self.heights[bone] > _MIN_CROWN_HEIGHT
            return is_crown or (
                (toes_have_markers or points_forward) and self.heights[parent] > _MIN_MARKER_PARENT_HEIGHT
            )

        def score_head(bone: int) -> float:
            children = graph.children[bone]
            span = (
                max([graph.tip_lengths[bone], *(graph.get_distance(bone, child) for child in children)])
                / self.torso_length
            )
            if is_marker(bone):
                span = -0.2
            elif not children or (len(children) == 1 and is_marker(children[0])):
                span = _MAX_HEAD_SPAN
            elif graph.subtree_sizes[bone] == 2:
                span /= 2
            shape_score = 2 * min(span, _MAX_HEAD_SPAN) + 0.4 * min(max(len(children) - 1, 0), 4)
            shape_score -= _NECKLESS_PENALTY * (graph.parents[bone] == chest)  # most rigs have a neck
            off_axis = 6 * self.lateral_offsets[bone] + 2 * self.forward_offsets[bone]
            position_penalty = min(
                _MAX_HEAD_HEIGHT_PENALTY, 2 * abs(self.heights[bone] - TYPICAL_HEAD_HEIGHT)
            ) + off_axis * (1 if self.uses_rest_pose else 0.2)
            name_score = graph.score_name(bone, "head")
            if graph.labels[bone].part_scores.keys() & {"spine", "neck"}:
                name_score += _SPINE_NAME_COMPENSATION
            return (
                name_score
                + shape_score
                - min(
                    position_penalty,
                    _MAX_NAMED_POSITION_PENALTY if "head" in graph.labels[bone].part_scores else _MAX_POSITION_PENALTY,
                )
            )

        scores = {
            bone: score_head(bone)
            for bone in graph.bones
            if (self.heights[bone] > _MIN_HEAD_HEIGHT or "head" in graph.labels[bone].part_scores)
            and not any(
                graph.is_ancestor(limb.upper, bone) or graph.is_ancestor(bone, limb.upper) for limb in self.limbs
            )
        }
        if not scores or max(scores.values()) < _MIN_HEAD_SCORE:
            return None
        head = max(scores, key=scores.__getitem__)
        parent = graph.parents[head]
        has_better_named_parent = (
            parent in scores and graph.score_name(parent, "head") > graph.score_name(head, "head") > 0
        )
        is_unnamed = parent in scores and not graph.labels[head].part_scores
        if (has_better_named_parent or is_unnamed) and graph.get_distance(
            parent, head
        ) < SAME_JOINT_TOLERANCE * self.torso_length:
            head = parent  # the candidate is a socket or the root of a face rig
        elif is_unnamed and any(self._is_higher(other, head) for other in graph.children[parent]):
            head = parent  # the candidate is a face rig root: no child of a neck is higher than the head
        return self._get_deform_bone(head)

    def _is_higher(self, bone: int, other: int) -> bool:
        return self.heights[bone] > self.heights[other] + _HEIGHT_TOLERANCE

    def _find_spine_chain(self, head: int | None) -> list[int]:
        """Return the bones below `head`, from the root up. Names are used if the hierarchy has too few spine bones."""
        graph, first_arm, last_arm = self.graph, self.assignment.arms.first, self.assignment.arms.last
        if head is None:
            chain = [
                bone for bone in graph.iterate_ancestors(first_arm.upper) if graph.is_ancestor(bone, last_arm.upper)
            ]
        else:
            chain = list(graph.iterate_ancestors(head))
            arm_ancestor = graph.find_lowest_common_ancestor(first_arm.upper, last_arm.upper)
            # Include a chest that is an ancestor of the arms but not of the neck.
            if arm_ancestor is not None and arm_ancestor not in chain and graph.parents[arm_ancestor] in chain:
                index = chain.index(graph.parents[arm_ancestor])
                if (
                    self.lateral_offsets[arm_ancestor] < _MAX_CHEST_LATERAL_OFFSET
                    and self.heights[chain[index]] + _CHEST_MARGIN < self.heights[arm_ancestor] < -_CHEST_MARGIN
                ):
                    chain.insert(index, arm_ancestor)
        deform_bones = dict.fromkeys(map(self._get_deform_bone, reversed(chain)))
        spine_chain = [bone for bone in deform_bones if graph.deform_mask[bone] and bone != head] or chain[::-1]
        if sum(_MIN_BACK_HEIGHT < self.heights[bone] < 0 for bone in spine_chain) > 1:
            return spine_chain
        named_bones = [
            bone
            for part in ("spine", "neck")
            for bone in graph.find_named_bones(part)
            if graph.score_name(bone, part) > _MIN_SPINE_NAME_SCORE
        ]
        return sorted({*spine_chain, *named_bones} - {head}, key=lambda bone: (self.heights[bone], bone))

    def _find_hips(self, spine_chain: list[int]) -> int | None:
        graph, legs = self.graph, self.assignment.legs
        named_bones = [
            bone for bone in graph.find_named_bones("hips") if graph.score_name(bone, "hips") > _MIN_HIPS_NAME_SCORE
        ]
        leg_ancestor = graph.find_lowest_common_ancestor(legs.first.upper, legs.last.upper) if legs else None
        # Thighs are roots, or children of a floor-level root.
        if leg_ancestor is None or self.hip_distances[leg_ancestor] > _MAX_PELVIS_DISTANCE:
            nearby_bones = [bone for bone in named_bones if not legs or self.hip_distances[bone] < _MAX_PELVIS_DISTANCE]
            return (
                nearby_bones[0] if nearby_bones else min(spine_chain, key=self.hip_distances.__getitem__, default=None)
            )
        parent = graph.parents[leg_ancestor]
        # Biped thighs are children of the first spine bone.
        if leg_ancestor in spine_chain and leg_ancestor not in named_bones and parent >= 0:
            is_spine = "spine" in graph.labels[leg_ancestor].part_scores and parent in named_bones
            if is_spine or self.hip_distances[parent] < min(
                _MAX_CENTERED_PELVIS_DISTANCE,
                _MAX_PELVIS_DISTANCE_RATIO * self.hip_distances[leg_ancestor] - SAME_JOINT_TOLERANCE,
            ):
                return parent
        deform_bone = self._get_deform_bone(leg_ancestor)
        is_spine = (
            bool(spine_chain)
            and graph.is_ancestor(leg_ancestor, deform_bone)
            and graph.is_ancestor(deform_bone, spine_chain[-1])
        )
        return leg_ancestor if is_spine else deform_bone

    def _find_chest_index(self, spine_chain: list[int], hips: int) -> int:
        """Return the index of the chest in `spine_chain`, or -1."""
        graph, arms = self.graph, self.assignment.arms
        between = takewhile(lambda bone: not graph.is_ancestor(bone, hips), graph.iterate_ancestors(arms.first.upper))
        arm_ancestors = {self._get_deform_bone(bone) for bone in between if graph.is_ancestor(bone, arms.last.upper)}
        torso_bones = list(takewhile(lambda bone: "neck" not in graph.labels[bone].part_scores, spine_chain))
        below_shoulder_indices = [
            index for index, bone in enumerate(torso_bones) if self.heights[bone] < -_HEIGHT_TOLERANCE
        ]
        index = max((index for index, bone in enumerate(torso_bones) if bone in arm_ancestors), default=None)
        if index is None:
            return (
                below_shoulder_indices[-1]
                if below_shoulder_indices and torso_bones == spine_chain
                else len(torso_bones) - 1
            )
        # In a 3ds Max Biped, the clavicles are children of the neck.
        is_neck = (
            index == len(spine_chain) - 1 > 0
            and index not in below_shoulder_indices
            and not graph.labels[spine_chain[index]].part_scores
        )
        return index - is_neck
