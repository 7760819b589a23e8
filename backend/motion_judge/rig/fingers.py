"""Finds the fingers of a mapped hand from the hierarchy and the bind pose, so that no naming convention is needed."""

from dataclasses import dataclass

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Skeleton
from motion_judge.rig.bind_frames import BindPose
from motion_judge.rig.joint_frames import FORWARD, UP

MAX_FINGER_BONES = 5  # a metacarpal, three phalanges and a tip
MAX_FINGER_LENGTH = 1.2  # in forearms, from the wrist; a longer chain is a prop
MIN_FINGER_ALIGNMENT = 0.8  # cosine between the hand's direction and a finger's; a thumb points further aside
_THUMB_KEYWORDS = ("thumb", "親指")


@dataclass(frozen=True, eq=False)
class Hand:
    """The fingers of one hand, without the thumb, whose range is too wide to judge."""

    fingers: tuple[tuple[int, ...], ...]  # the bones of each finger, from the palm outwards
    flexion_axis: FloatArray  # (3,) in the bind pose; a positive rotation about it closes the hand


def find_hand(skeleton: Skeleton, bind: BindPose, side: str, hand_bone: int, forearm_bone: int) -> Hand | None:
    """Return the fingers below `hand_bone`, or None unless it has a thumb and a finger."""
    wrist, frame = bind.positions[hand_bone], bind.frames[f"{side}_hand"]
    max_length = MAX_FINGER_LENGTH * rot.compute_norm(wrist - bind.positions[forearm_bone])
    chains = [
        chain
        for chain in _list_leaf_chains(skeleton, hand_bone)
        if 1 < len(chain) <= MAX_FINGER_BONES and 0 < rot.compute_norm(bind.positions[chain[-1]] - wrist) < max_length
    ]
    if not chains:
        return None
    along = rot.rotate_vectors(frame, -UP)
    directions = rot.normalize_vectors(bind.positions[[chain[-1] for chain in chains]] - wrist)
    is_thumb = np.array(
        [any(word in skeleton.names[chain[-1]].lower() for word in _THUMB_KEYWORDS) for chain in chains]
    )
    if not is_thumb.any() and len(chains) > 1:  # the thumb is the chain that points furthest from the others
        is_thumb[np.argmin(directions @ np.median(directions, axis=0) + 1e-3 * directions @ along)] = True
    if is_thumb.all() or not is_thumb.any():  # without a thumb, the side of the palm is unknown
        return None
    along = rot.normalize_vectors(directions[~is_thumb].mean(axis=0))
    is_finger = ~is_thumb & (directions @ along > MIN_FINGER_ALIGNMENT)
    knuckles = bind.positions[[chain[len(chain) // 2] for chain, keep in zip(chains, is_finger, strict=True) if keep]]
    radial = rot.rotate_vectors(frame, FORWARD)  # towards the thumb, if the palm faces the thigh when the arm hangs
    if len(knuckles) > 1:
        row = np.linalg.svd(knuckles - knuckles.mean(axis=0) - np.outer((knuckles - knuckles.mean(0)) @ along, along))[
            2
        ][0]
        radial = row * np.sign(row @ (directions[is_thumb][0] - along))
    axis = rot.normalize_vectors(radial - along * (radial @ along)) * (-1 if side == "left" else 1)
    return Hand(tuple(chain for chain, keep in zip(chains, is_finger, strict=True) if keep), axis)


def _list_leaf_chains(skeleton: Skeleton, root: int) -> list[tuple[int, ...]]:
    """Return the path from below `root` to each of its leaves, through deforming bones where the source marks them."""
    paths: dict[int, tuple[int, ...]] = {root: ()}
    for bone in range(root + 1, len(skeleton.parents)):
        if (parent := skeleton.parents[bone]) in paths:
            is_kept = skeleton.deform_mask is None or skeleton.deform_mask[bone]
            paths[bone] = (*paths[parent], bone) if is_kept else paths[parent]
    prefixes = {path[:-1] for path in paths.values() if path}
    return [path for path in dict.fromkeys(paths.values()) if path and path not in prefixes]
