"""Canonical motion as 64-frame windows at 30 fps, for use in external models.

| Array | Shape | Holds |
|---|---|---|
| `version` | () | 1 |
| `fps` | () | 30 |
| `roles`, `parents` | (21,) | the roles, and each one's parent (-1 for the hips) |
| `quaternions` | (windows, 21, 64, 4) | WXYZ relative to the parent role, on axes that are the same for every rig |
| `positions` | (windows, 21, 64, 3) | joints in body sizes (leg lengths), Y up, floor at 0 |
| `present` | (windows, 21) | which roles the rig has; the others follow their parent |
| `length` | (windows,) | frames that hold motion; a clip under 64 frames is padded with its last pose |
| `source`, `action`, `start` | (windows,) | where each window is from; `start` is the source's frame |

Each window starts over the origin with its hips facing +Z. Only the last window of a clip may overlap another.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.batch.inputs import InputFile
from motion_judge.common.array_types import to_float32
from motion_judge.common.errors import JudgeError
from motion_judge.formats.selection import Selection
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import world_to_local
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.features import WINDOW_LENGTH, get_window_starts
from motion_judge.rig.roles import ROLE_PARENTS, ROLES
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult

NamedArrays = dict[str, NDArray[Any]]
_CONSTANT_ARRAYS: NamedArrays = {
    "version": np.array(1),
    "fps": np.array(MODEL_FPS),
    "roles": np.array(ROLES),
    "parents": np.array(ROLE_PARENTS),
}


def read_windows(file: InputFile, selection: Selection) -> tuple[list[NamedArrays], list[ClipResult]]:
    """Return the windows of the humanoid clips in `file`, and an error result for each clip that cannot be read."""
    clips, error_results, _ = file.read_selection(selection)
    windows: list[NamedArrays] = []
    try:
        for clip, analysis in zip(clips, analyze_clips(clips, file.settings) if clips else [], strict=True):
            if isinstance(analysis, JudgeError):
                error_results.append(file.create_error_result(analysis, clip.armature, clip.action))
            else:
                windows += _extract_windows(analysis)
        if not windows and not error_results:
            raise JudgeError("the rig is not humanoid, so it has no canonical motion to export.")
    except Exception as error:
        error_results.append(file.create_error_result(error))
    return windows, error_results


def export_windows(clips: Iterable[Clip], config: Config) -> NamedArrays:
    """Return the exported arrays of humanoid `clips`, each of which is analysed by itself."""
    analyses = (analyze_clips([clip], config)[0] for clip in clips)
    return stack_windows(
        [window for analysis in analyses if isinstance(analysis, ClipAnalysis) for window in _extract_windows(analysis)]
    )


def stack_windows(windows: Sequence[NamedArrays]) -> NamedArrays:
    """Return the arrays of the exported file."""
    return _CONSTANT_ARRAYS | {name: np.stack([window[name] for window in windows]) for name in windows[0]}


def _extract_windows(analysis: ClipAnalysis) -> Iterator[NamedArrays]:
    """Yield the arrays of each window of `analysis`, or nothing if its rig is not humanoid."""
    if analysis.joint_motion.canonical is None:
        return
    canonical = analysis.joint_motion.canonical.resample_poses()
    for start in get_window_starts(len(canonical), WINDOW_LENGTH).tolist():
        sample_indices = np.minimum(start + np.arange(WINDOW_LENGTH), len(canonical) - 1)
        world_rotations, world_positions = canonical.rotations[sample_indices], canonical.positions[sample_indices]
        # The inverse of the first pose's twist about Y. The 1e-6 term avoids the singularity of a handstand.
        inverse_heading = rot.invert_quats(
            rot.normalize_vectors(world_rotations[0, 0] * to_float32([1, 0, 1, 0]) + 1e-6 * rot.IDENTITY)
        )
        world_positions = rot.rotate_vectors(
            inverse_heading,
            world_positions - to_float32([world_positions[0, 0, 0], analysis.floor_height, world_positions[0, 0, 2]]),
        )
        quaternions = world_to_local(
            ROLE_PARENTS, rot.multiply_quats(inverse_heading, world_rotations), world_positions
        )[0]
        quaternions = rot.align_quat_signs(quaternions) * np.where(quaternions[0, :, :1] < 0, -1, 1).astype(np.float32)
        yield {
            "quaternions": quaternions.swapaxes(0, 1),
            "positions": world_positions.swapaxes(0, 1),
            "present": canonical.role_mask,
            "length": np.array(min(len(canonical), WINDOW_LENGTH)),
            "source": np.array(analysis.clip.source),
            "action": np.array(analysis.clip.action),
            "start": np.array(analysis.sample_to_frame(start * analysis.joint_motion.fps / MODEL_FPS)),
        }
