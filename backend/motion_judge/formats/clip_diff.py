"""The difference between a file's clip and its edited version, and the samples that need keys. Used by all patchers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip

TIME_TOLERANCE = 0.07  # in samples: a key within this distance of a sample coincides with it


@dataclass(frozen=True, eq=False)
class ClipDiff:
    """A clip before and after an edit. Unedited values must be bit-identical in both."""

    before: Clip  # as read from the file
    after: Clip

    def find_rotated_bones(self) -> Iterator[tuple[int, BoolArray]]:
        """Yield the index of each bone whose rotation changes, and the (samples,) mask of the changed samples."""
        return _find_changed_bones(self.before.rotations, self.after.rotations)

    def find_translated_bones(self) -> Iterator[tuple[int, BoolArray]]:
        """Yield the index of each bone whose position changes, and the (samples,) mask of the changed samples."""
        return _find_changed_bones(self.before.positions, self.after.positions)

    def compute_delta_rotations(self, bone: int, sample_mask: BoolArray) -> FloatArray:
        """Return the (masked samples, 4) shortest-arc change in rotation, in the local axes of `bone`."""
        old, new = (
            rot.normalize_vectors(clip.rotations[sample_mask, bone].astype(float)) for clip in (self.before, self.after)
        )
        delta_rotations = rot.get_relative_quats(old, new)
        return delta_rotations * np.copysign(1, delta_rotations[:, :1])

    def compute_delta_positions(self, bone: int, sample_mask: BoolArray) -> FloatArray:
        """Return the (masked samples, 3) change in position, in the local axes of `bone` before the edit."""
        displacements = self.after.positions[sample_mask, bone].astype(float) - self.before.positions[sample_mask, bone]
        return rot.rotate_vectors(
            rot.invert_quats(rot.normalize_vectors(self.before.rotations[sample_mask, bone].astype(float))),
            displacements,
        )


def dilate_mask(changed_mask: BoolArray) -> BoolArray:
    """Extend each run of `changed_mask` by one sample at both ends. Keys there preserve the curve outside the run."""
    keyed_mask = changed_mask.copy()
    keyed_mask[1:] |= changed_mask[:-1]
    keyed_mask[:-1] |= changed_mask[1:]
    return keyed_mask


def find_preserved_keys(key_times: FloatArray, times: FloatArray, keyed_mask: BoolArray) -> BoolArray:
    """Return the mask of the `key_times` outside the runs of `keyed_mask`. `times` has the unit of `key_times`."""
    sample_positions = (key_times - times[0]) / ((times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else 1)
    padded = np.r_[False, keyed_mask, False]
    is_previous_keyed, is_next_keyed = (
        padded[np.clip(indices, -1, len(times)).astype(int) + 1]
        for indices in (np.floor(sample_positions + TIME_TOLERANCE), np.ceil(sample_positions - TIME_TOLERANCE))
    )
    return ~(is_previous_keyed & is_next_keyed)


def _find_changed_bones(old: FloatArray, new: FloatArray) -> Iterator[tuple[int, BoolArray]]:
    if old is not new:
        changed_mask = (old != new).any(axis=2)
        yield from ((bone, changed_mask[:, bone]) for bone in np.flatnonzero(changed_mask.any(axis=0)).tolist())
