"""Poses of the box-skinned demo rig in which the depth of an intersection is known."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from testkit.skin_builder import add_box_skin
from tests.support.edits import make_envelope, make_idle, rotate_bone


def make_skinned_idle(seconds=4.0, **boxes):
    """Return a standing clip with straight arms that hang 18° from the vertical, in a Y-up scene."""
    clip = make_idle(seconds)
    rotations = clip.rotations.copy()
    rotations[:, [index for index, name in enumerate(clip.skeleton.names) if name.endswith("Arm")]] = [1, 0, 0, 0]
    clip = rotate_bone(rotate_bone(replace(clip, rotations=rotations), "LeftArm", [0, 0, -72]), "RightArm", [0, 0, 72])
    return add_box_skin(replace(clip, up_axis="y"), **boxes)


def swing_left_arm(clip, degrees, frames=(30, 80)):
    """Swing the left arm towards the body by `degrees` during `frames`."""
    return rotate_bone(clip, "LeftArm", make_envelope(clip, *frames)[:, None] * [0, 0, -degrees])


def measure_hand_depth(clip):
    """Return the (frames,) centimetres by which the left hand's box is inside the outer face of the left thigh's."""
    rotations, positions = clip.get_world_transforms([clip.skeleton.names.index(n) for n in ("LeftHand", "LeftUpLeg")])
    hand, thigh = (Rotation.from_quat(rotations[:, index], scalar_first=True) for index in (0, 1))
    grid = np.mgrid[0:17:18j, -2:2:3j, -4:4:5j].reshape(3, -1).T
    points = np.stack([thigh.inv().apply(hand.apply(point) + positions[:, 0] - positions[:, 1]) for point in grid])
    depths = np.minimum(6 - np.abs(points[..., 0]), 7 - np.abs(points[..., 2])) * (points[..., 1] < 0)
    return np.maximum(depths.max(axis=0), 0)
