"""Writes a Y-up clip in centimetres in the add-on's sample format."""

import json
from pathlib import Path

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip

Y_UP_CM_TO_Z_UP_M = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]) * 0.01


def _build_blender_matrices(rotations: FloatArray, positions: FloatArray) -> FloatArray:
    return Y_UP_CM_TO_Z_UP_M @ np.concatenate([rot.quat_to_matrix(rotations), positions[..., None]], axis=-1)


def write_take(clip: Clip, directory: Path) -> Path:
    """Create `directory`, write `clip` to it as one take that starts on frame -10, and return `directory`."""
    directory.mkdir(parents=True)
    np.save(directory / "0.npy", _build_blender_matrices(*clip.get_world_transforms()).astype(np.float32))
    skeleton, bone_count = clip.skeleton, len(clip.skeleton.names)
    entry = {"armature": "Rig", "action": "Walk", "fps": clip.fps, "first_frame": -10, "frame_step": 1, "cyclic": False}
    entry |= {"overrides": {}, "notes": [], "names": skeleton.names, "parents": skeleton.parents}
    entry |= {
        "deforms": [True] * bone_count,
        "lengths": [0.1] * bone_count,
        "rest": _build_blender_matrices(*skeleton.get_rest_transforms()).tolist(),
    }
    (directory / "takes.json").write_text(json.dumps([entry]))
    return directory
