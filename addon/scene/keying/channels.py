"""A location or rotation property of a control: its value at each sample, and the keyframes for those values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from bpy.types import Action, PoseBone
from numpy.typing import NDArray

from ..errors import SceneError
from ..transforms import REST_VALUES, FloatArray, rotate_values
from . import continuity, keyframes, sparse_keys
from .continuity import MAX_CONTINUOUS_STEP
from .keyframes import KeySegment
from .working_copy import ensure_fcurve, get_fcurve_container

MIN_KEYED_CHANGE = 1e-4  # radians, or body sizes: a smaller change gets no key
_MAX_FIT_PASS_COUNT = 3  # one pass is exact unless the handles have been resized


class Channel:
    """One transform property of a bone.

    `frames` is the action frame of each sample. If `is_additive` is set, the values are offsets from the NLA result.
    """

    def __init__(
        self, bone: PoseBone, name: str, container: Any, frames: FloatArray, *, is_additive: bool, unit: float
    ) -> None:
        self.bone, self._name, self._rotation_mode, self._frames = bone.name, name, bone.rotation_mode, frames
        self._path, self._container, self._unit = f"{bone.path_from_id()}.{name}", container, unit
        self._default_values = REST_VALUES[name] if is_additive else tuple(getattr(bone, name))
        self._curves = [container.fcurves.find(self._path, index=index) for index in range(len(self._default_values))]
        if any(curve and len(curve.sampled_points) for curve in self._curves):
            raise SceneError(f"The curves of '{bone.name}' are baked to samples. Convert them with Samples to Keys.")
        self._original_keys = [
            keyframes.read_keys(curve) if curve else np.zeros(0, keyframes.KEY_DTYPE) for curve in self._curves
        ]
        self._keys = list(self._original_keys)
        self._original_values = np.column_stack(
            [self._evaluate_curve(index, frames) for index in range(len(self._keys))]
        )
        self.values = self._original_values.copy()  # (samples, components)

    def rotate_samples(self, sample_indices: NDArray[Any], rotation_vectors: FloatArray) -> None:
        """Rotate the values at `sample_indices` by (samples, 3) `rotation_vectors` in bone space."""
        previous = self.values[sample_indices]
        values = rotate_values(previous, rotation_vectors, self._rotation_mode)
        mapping = continuity.find_nearest_mapping(values, previous, self._rotation_mode)
        self.values[sample_indices] = mapping.map_values(values)

    def get_changed_mask(self) -> NDArray[np.bool_]:
        """Return a (samples,) mask of the values that changed enough to need a key."""
        return np.asarray((np.abs(self.values - self._original_values) > MIN_KEYED_CHANGE * self._unit).any(axis=1))

    @property
    def is_keyed(self) -> bool:
        """Whether the property had keys before the correction."""
        return any(map(len, self._original_keys))

    def list_unkeyed_values(self) -> dict[tuple[str, int], float]:
        """Return the value, by data path and index, of each component that had no keys before the correction."""
        return {
            (self._path, index): value
            for index, value in enumerate(self._default_values)
            if not len(self._original_keys[index])
        }

    def bake_keys(self) -> None:
        """Key each changed sample in the action that the values were read from."""
        values, base_keys, is_changed = self._make_continuous()
        for index, keys in enumerate(base_keys):
            segments = self._find_segments(is_changed[:, index], values[:, index], index)
            self._set_keys(index, keyframes.splice_keys(keys, segments) if segments else keys)

    def fit_keys(self, is_editable: NDArray[np.bool_], tolerance: float) -> Iterator[None]:
        """Like `bake_keys`, but move the existing keys and add as few as possible. Yields after each component.

        Only the samples in the mask `is_editable` may change. `tolerance` is in radians or body sizes.
        """
        values, base_keys, is_changed = self._make_continuous()
        tolerance *= self._unit / (2 if self._name == "rotation_quaternion" else 1)
        for index, keys in enumerate(base_keys):
            if self._can_fit_keys(index):
                self._set_keys(index, keys)
                for segment in self._find_segments(is_editable, values[:, index], index):
                    self._fit_segment(index, segment, tolerance)
            else:
                segments = self._find_segments(is_changed[:, index], values[:, index], index)
                self._set_keys(index, keyframes.splice_keys(keys, segments))
            yield
        if len(self._keys) == 4 and not self.is_keyed and any(map(len, self._keys)):
            for index in (index for index, keys in enumerate(self._keys) if not len(keys)):
                key = keyframes.create_constant_key(float(self._frames.min()), self._default_values[index])
                self._set_keys(index, key)

    def restore_keys(self) -> None:
        """Undo `bake_keys` or `fit_keys`."""
        for index, keys in enumerate(self._original_keys):
            self._set_keys(index, keys)

    def has_new_keys(self) -> bool:
        return any(keys is not original for keys, original in zip(self._keys, self._original_keys, strict=True))

    def has_subframe_spin(self) -> bool:
        """Return whether the new keys spin between a changed sample and its neighbour."""
        if self._name == "location" or not self.has_new_keys():
            return False
        is_changed = self.get_changed_mask()
        starts = np.flatnonzero(is_changed[:-1] | is_changed[1:])
        frames = np.linspace(self._frames[starts], self._frames[starts + 1], 3, axis=1)
        values = np.column_stack([self._evaluate_curve(index, frames.reshape(-1)) for index in range(len(self._keys))])
        values = values.reshape(len(starts), 3, len(self._keys))
        return continuity.has_subframe_spin(values[:, ::2], values[:, 1], self._rotation_mode)

    def copy_keys(self, action: Action, slot: Any) -> None:
        """Write the new keys to `action`, an unmodified equivalent of the one that the values were read from."""
        container = get_fcurve_container(action, slot)
        for index, keys in enumerate(self._keys):
            if keys is not self._original_keys[index]:
                curve = ensure_fcurve(container, self._path, index, self.bone)
                keyframes.write_keys(curve, keys, self._original_keys[index])

    def _set_keys(self, index: int, keys: NDArray[Any]) -> None:
        if keys is not self._keys[index]:
            current_keys, self._keys[index] = self._keys[index], keys
            self._curves[index] = ensure_fcurve(self._container, self._path, index, self.bone)
            if not len(keys):  # a curve without keys does not reset the property
                keys = keyframes.create_constant_key(self._frames[0], self._default_values[index])
            keyframes.write_keys(self._curves[index], keys, current_keys)

    def _can_fit_keys(self, index: int) -> bool:
        """Return whether a spline can describe each change of the curve that the take samples."""
        curve, keys = self._curves[index], self._original_keys[index]
        if not len(keys):
            return True
        first, last = keys["co"][[0, -1], 0] + [-keyframes.FRAME_TOLERANCE, keyframes.FRAME_TOLERANCE]
        is_extrapolated = curve.extrapolation != "CONSTANT" or any(m.type == "CYCLES" for m in curve.modifiers)
        is_in_key_range = first <= self._frames.min() and self._frames.max() <= last
        return not len(keyframes.find_eased_segments(keys)) and (is_in_key_range or not is_extrapolated)

    def _fit_segment(self, index: int, segment: KeySegment, tolerance: float) -> None:
        frames, targets = sparse_keys.add_subframes(segment)
        for _ in range(_MAX_FIT_PASS_COUNT):
            keys = self._keys[index]
            if not len(keys):
                keys = keyframes.create_constant_key(frames[0], self._default_values[index])
            differences = targets - self._evaluate_curve(index, frames)
            fitted_keys = sparse_keys.fit_keys(keys, frames, differences, segment.pinned, tolerance)
            if fitted_keys is keys:
                return
            self._set_keys(index, fitted_keys)

    def _evaluate_curve(self, index: int, frames: FloatArray) -> FloatArray:
        curve = self._curves[index]
        if curve is None or not len(curve.keyframe_points):
            return np.full(len(frames), self._default_values[index], float)
        return keyframes.evaluate_without_modifiers(curve, frames)

    def _make_continuous(self) -> tuple[FloatArray, list[NDArray[Any]], NDArray[np.bool_]]:
        """Return the values without jumps, the keys to edit, and a (samples, components) mask of what to key.

        If a correction removes a full turn, the rest of the curve is shifted to match, which changes no pose.
        """
        is_sample_changed, base_keys = self.get_changed_mask(), list(self._original_keys)
        base_values = self._original_values.copy()
        values = np.where(is_sample_changed[:, None], self.values, base_values)
        is_changed = np.zeros(values.shape, bool)
        order = slice(None, None, 1 if self._frames[0] <= self._frames[-1] else -1)
        frames, ordered_values = self._frames[order], values[order]
        for start, stop in keyframes.find_runs(is_sample_changed[order]) if self._name != "location" else ():
            first = max(start - 1, 0)
            if np.abs(np.diff(ordered_values[first : stop + 1], axis=0)).max(initial=0) <= MAX_CONTINUOUS_STEP:
                continue
            mapping = continuity.remove_jumps(ordered_values[first : stop + 1], self._rotation_mode)
            if stop == len(frames):
                continue
            ordered_values[stop + 1 :] = mapping.map_values(ordered_values[stop + 1 :])
            base_values[order][stop:] = mapping.map_values(base_values[order][stop:])
            for index in np.flatnonzero((mapping.signs != 1) | (mapping.offsets != 0)).tolist():
                keys = base_keys[index]
                if not len(keys):
                    keys = keyframes.create_constant_key(frames[first], self._default_values[index])
                keys = keyframes.insert_key(keyframes.insert_key(keys, frames[first]), frames[stop])
                base_keys[index] = keyframes.map_key_values(
                    keys, frames[stop], mapping.signs[index], mapping.offsets[index]
                )
                is_changed[order][start:stop, index] = True
        is_changed |= np.abs(values - base_values) > MIN_KEYED_CHANGE * self._unit
        if values.shape[1] == 4:  # the components of a quaternion or an axis-angle are keyed together
            is_changed[:] = is_changed.any(axis=1, keepdims=True)
        return values, base_keys, is_changed

    def _find_segments(self, is_changed: NDArray[np.bool_], values: FloatArray, index: int) -> list[KeySegment]:
        """Return the runs of changed samples, each padded by one unchanged sample to preserve the adjacent curve."""
        frames, needs_key = self._frames, keyframes.dilate_mask(is_changed)
        for first, last in keyframes.find_eased_segments(self._original_keys[index]).tolist():
            is_inside = (frames > first + keyframes.FRAME_TOLERANCE) & (frames < last - keyframes.FRAME_TOLERANCE)
            if (needs_key & is_inside).any():
                needs_key |= (frames > first - keyframes.FRAME_TOLERANCE) & (frames < last + keyframes.FRAME_TOLERANCE)
        order = slice(None, None, 1 if frames[0] <= frames[-1] else -1)  # a strip may play backwards
        return keyframes.find_segments(frames[order], values[order], is_changed[order], needs_key[order])
