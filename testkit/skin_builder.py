"""Gives the demo rig a skin of boxes, whose depths and volumes can be calculated by hand."""

from dataclasses import replace
from itertools import product

import numpy as np

from motion_judge.motion.clip import Clip
from motion_judge.motion.skin_mesh import SkinMesh

Box = tuple[tuple[float, float, float], tuple[float, float, float]]  # opposite corners in centimetres from the joint

TORSO_HALF_WIDTH, TORSO_HALF_DEPTH, ANKLE_HEIGHT = 12.0, 10.0, 8.0
_CORE_BOXES: dict[str, Box] = {
    "Hips": ((-TORSO_HALF_WIDTH, -8, -TORSO_HALF_DEPTH), (TORSO_HALF_WIDTH, 22, TORSO_HALF_DEPTH)),
    "Spine1": ((-TORSO_HALF_WIDTH, 0, 1.5 - TORSO_HALF_DEPTH), (TORSO_HALF_WIDTH, 28, 1.5 + TORSO_HALF_DEPTH)),
    "Head": ((-8, -10, -9), (8, 18, 9)),
}
_LEFT_BOXES: dict[str, Box] = {
    "Arm": ((-6, -4, -4), (28, 4, 4)),
    "ForeArm": ((0, -3, -3), (26, 3, 3)),
    "Hand": ((0, -2, -4), (17, 2, 4)),
    "UpLeg": ((-6, -43, -7), (6, 0, 7)),
    "Leg": ((-4.5, -42, -5), (4.5, 0, 5)),
    "Foot": ((-4, -ANKLE_HEIGHT, -5), (4, 0, 13.5)),
    "ToeBase": ((-4, -2, 0), (4, 2, 7)),
}
_QUADS = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))
BOX_TRIANGLES = np.array([triangle for a, b, c, d in _QUADS for triangle in ((a, b, c), (a, c, d))])


def add_box_skin(clip: Clip, **boxes: Box) -> Clip:
    """Return the demo `clip` with one box on each bone. `boxes` replaces or adds those of single bones."""
    mirrored = {
        f"Right{name}": ((-high[0], low[1], low[2]), (-low[0], high[1], high[2]))
        for name, (low, high) in _LEFT_BOXES.items()
    }
    boxes = _CORE_BOXES | {f"Left{name}": box for name, box in _LEFT_BOXES.items()} | mirrored | boxes
    rotations, positions = clip.skeleton.get_rest_transforms()
    bones = np.repeat([clip.skeleton.names.index(name) for name in boxes], 8)
    corners = np.concatenate([list(product(*zip(*box, strict=True))) for box in boxes.values()])
    skin = SkinMesh(
        (corners + positions[bones]).astype(np.float32),
        np.concatenate([BOX_TRIANGLES + 8 * index for index in range(len(boxes))]),
        np.repeat(bones[:, None], 4, axis=1),
        np.tile(np.array([1, 0, 0, 0], np.float32), (len(bones), 1)),
        np.zeros(len(bones), bool),
        rotations,
        positions,
    )
    return replace(clip, skeleton=replace(clip.skeleton, skin=skin))
