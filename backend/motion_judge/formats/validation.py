"""Size limits and validity checks for input files and clips."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError, SetupError
from motion_judge.motion.clip import Clip

MAX_FILE_BYTES = 4 * 2**30
MAX_BONES = 10_000
MAX_SAMPLES = 2_000_000  # 4.6 hours at 120 fps
MAX_POSES = 150_000_000  # samples times bones, in one file: an hour of 340 bones at 120 fps
MAX_SECONDS = 6 * 3600
MAX_CLIPS = 10_000  # in one file
MIN_FPS, MAX_FPS = 1.0, 2000.0
MAX_VALUE = 1e9  # a thousand kilometres in millimetres
MAX_PICKLE_OPCODES = 2_000_000  # an array takes about 20, whatever its size
MAX_CONTAINER_ITEMS = 1_000_000  # in all dictionaries and lists of a pickle, counting each reference to a shared one
MAX_CONTAINER_DEPTH = 32
MAX_NAME_LENGTH = 1000  # of the path of an array in nested containers
LFS_POINTER_MESSAGE = "a Git LFS pointer, not the file's content. Install Git LFS and run: git lfs pull"
_MAX_LFS_POINTER_BYTES = 1024  # from the Git LFS specification


def check_file(path: Path) -> None:
    """Raise JudgeError if the file at `path` is missing, empty, too large or a Git LFS pointer."""
    if not path.exists():
        raise JudgeError(f"{path}: there is no such file.")
    if not path.is_file():
        raise JudgeError(f"{path}: this is not a regular file.")
    size = path.stat().st_size
    if size == 0:
        raise JudgeError(f"{path}: the file is empty; export it again.")
    if size > MAX_FILE_BYTES:
        raise JudgeError(f"{path}: the file has {size / 2**30:.1f} GB; the limit is {MAX_FILE_BYTES >> 30}. Split it.")
    if is_lfs_pointer(path):
        raise SetupError(f"{path}: this is {LFS_POINTER_MESSAGE}")


def is_lfs_pointer(path: Path) -> bool:
    """Return whether the regular file at `path` is the text that Git LFS leaves in place of undownloaded content."""
    return path.stat().st_size < _MAX_LFS_POINTER_BYTES and path.read_bytes().startswith(b"version https://git-lfs")


def check_size(source: str, sample_count: int, bone_count: int, fps: float) -> None:
    """Raise JudgeError if `sample_count`, `bone_count` or `fps` is out of range. Call this before allocating arrays."""
    if not MIN_FPS <= fps <= MAX_FPS:
        raise JudgeError(f"{source}: the frame rate is {fps:g} fps, but must be {MIN_FPS:g} to {MAX_FPS:g}.")
    if sample_count == 0 or bone_count == 0:
        raise JudgeError(
            f"{source}: there are no {'bones' if sample_count else 'frames'}; export it with its animation."
        )
    for count, limit, quantity in (
        (bone_count, MAX_BONES, "bones"),
        (sample_count, MAX_SAMPLES, "frames"),
        (sample_count * bone_count, MAX_POSES, "bone poses (frames times bones)"),
        (int(sample_count / fps), MAX_SECONDS, "seconds"),
    ):
        if count > limit:
            raise JudgeError(f"{source}: there are {count:,} {quantity}; the limit is {limit:,}. Export a part of it.")


def check_totals(source: str, clip_count: int, pose_count: int) -> None:
    """Raise JudgeError if a file's `clip_count` exceeds MAX_CLIPS or its `pose_count` exceeds MAX_POSES."""
    for count, limit, quantity in (
        (clip_count, MAX_CLIPS, "clips"),
        (pose_count, MAX_POSES, "bone poses (frames times bones)"),
    ):
        if count > limit:
            raise JudgeError(f"{source}: it holds more than the limit of {limit:,} {quantity}. Choose or export fewer.")


def check_clip(clip: Clip) -> None:
    """Raise JudgeError if `clip` is empty or too large, has a parent after its child, or holds an invalid value."""
    skeleton = clip.skeleton
    source = clip.source or clip.action or "the clip"
    if clip.action and clip.action not in (source, Path(source).stem):
        source = f"{source} ({clip.action})"
    check_size(source, len(clip), len(skeleton.names), clip.fps)
    for bone, parent in enumerate(skeleton.parents):
        if not -1 <= parent < bone:
            raise JudgeError(
                f"{source}: bone '{skeleton.names[bone]}' comes before its parent, or is its own ancestor."
            )
    for values in (skeleton.rest_positions, skeleton.rest_rotations, skeleton.tip_offsets):
        if index := find_invalid_index(values):
            raise JudgeError(f"{source}: the rest pose of '{skeleton.names[index[0]]}' holds {values[index]:g}.")
    for quantity, values in (("position", clip.positions), ("rotation", clip.rotations)):
        if index := find_invalid_index(values):
            raise JudgeError(_format_invalid_pose_error(source, clip, quantity, index, float(values[index])))


def find_invalid_index(values: FloatArray) -> tuple[int, ...]:
    """Return the index of the first value that is NaN or exceeds MAX_VALUE in magnitude, or () if there is none."""
    if values.size == 0 or (values.min() >= -MAX_VALUE and values.max() <= MAX_VALUE):
        return ()
    return tuple(int(i) for i in np.unravel_index(np.argmin(np.abs(values) <= MAX_VALUE), values.shape))


def _format_invalid_pose_error(source: str, clip: Clip, quantity: str, index: Sequence[int], value: float) -> str:
    frame = clip.first_frame + index[0] * clip.frame_step
    bone = clip.skeleton.names[index[1]]
    return f"{source}: the {quantity} of '{bone}' holds {value:g} on frame {frame:g}. Repair or delete that key."
