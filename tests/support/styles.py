"""Style variations of the demo walk, and measurements of them from joint positions."""

import numpy as np

from tests.support.edits import rotate_bone


def apply_forward_lean(clip):
    return rotate_bone(rotate_bone(clip, "Spine", [20, 0, 0]), "Spine1", [14, 0, 0])


def apply_arm_abduction(clip):
    """Rotate both arms 40 degrees away from the body."""
    return rotate_bone(rotate_bone(clip, "LeftArm", [0, 0, 40]), "RightArm", [0, 0, -40])


STYLE_TRANSFORMS = {"plain": lambda clip: clip, "stooped": apply_forward_lean, "wide": apply_arm_abduction}


def get_bone_positions(clip, bone):
    return clip.get_world_transforms([clip.skeleton.names.index(bone)])[1][:, 0]


def measure_forward_lean(clip):
    """Return the torso's mean angle from the vertical, in degrees."""
    torso = get_bone_positions(clip, "Neck") - get_bone_positions(clip, "Hips")
    return np.degrees(np.arccos(torso[:, 1] / np.linalg.norm(torso, axis=1))).mean()
