"""Measures how far edits to the curves of a trial action move the deforming bones."""

from collections.abc import Generator, Mapping, Sequence

import numpy as np
from bpy.types import Action, FCurve, Scene
from numpy.typing import NDArray

from ..sampling.takes import Take
from ..transforms import FloatArray
from . import keyframes
from .trial_rig import TrialRig
from .working_copy import get_fcurve_container

_PROBE_COUNT = 3  # poses in which each curve is perturbed
_PROBE_STEP = 0.01  # radians, quaternion components, scale factors or character heights
_SKIN_RADIUS_FRACTION = 0.25  # of a bone's length; a point this far from its axis makes twist measurable
# Character heights per unit of a curve: for any curve, and for one without an effect, such as an FK control during IK.
_MIN_SENSITIVITY, _INACTIVE_SENSITIVITY = 0.02, 0.25


class BoneErrorMeter:
    """Compares the poses of a trial rig with those at the time of `record_reference`. Distances are in metres."""

    def __init__(self, scene: Scene, take: Take, action: Action, time_slice_seconds: float) -> None:
        self._rig, self._times, self._time_slice_seconds = TrialRig(scene, take, action), take.times, time_slice_seconds
        all_bones = self._rig.armature.data.bones
        bones = [bone for bone in all_bones if bone.use_deform] or list(all_bones)
        self._names = [bone.name for bone in bones]
        # (bones, 4, 3) homogeneous points in bone space: the head, the tail, and a point on the skin
        self._points = np.array(
            [[[0, 0, _SKIN_RADIUS_FRACTION * bone.length], [0, bone.length, 0], [0, 0, 0], [1, 1, 1]] for bone in bones]
        )
        rest_points = np.array([point for bone in bones for point in (bone.head_local, bone.tail_local)])
        self._local_height = float(np.ptp(rest_points, axis=0).max())
        self._reference: FloatArray = np.zeros((0, len(bones), 3, 3))
        self.height = 0.0  # the largest extent of the rest pose; set by `record_reference`

    def list_fcurves(self) -> list[FCurve]:
        return list(get_fcurve_container(self._rig.action, self._rig.slot).fcurves)

    def record_reference(self) -> Generator[None, None, None]:
        self._reference = yield from self._evaluate_points(list(range(self._times.count)))
        poses = yield from self._rig.evaluate_poses([0], (), (), self._time_slice_seconds)
        self.height = self._local_height * float(np.linalg.norm(poses.matrices[""][0, :, :3], axis=0).max())

    def measure_errors(self, sample_indices: list[int] | None = None) -> Generator[None, None, FloatArray]:
        """Return the (samples, bones) largest displacement of a bone's points, on all samples by default."""
        sample_indices = sample_indices or list(range(self._times.count))
        points = yield from self._evaluate_points(sample_indices)
        errors: FloatArray = np.linalg.norm(points - self._reference[sample_indices], axis=2).max(axis=2)
        return errors

    def measure_sensitivities(
        self, curves: Sequence[FCurve], frames: FloatArray, values: Sequence[FloatArray]
    ) -> Generator[None, None, FloatArray]:
        """Return the (curves, bones) displacement per unit of each curve. This bakes `values` into `curves`.

        Each curve is perturbed on a different sample, so that one evaluation of the take measures many curves.
        """
        for curve, curve_values in zip(curves, values, strict=True):
            keyframes.write_keys(curve, keyframes.create_linear_keys(frames, curve_values))
            yield
        sensitivities, rng = np.zeros((len(curves), len(self._names))), np.random.default_rng(0)
        probes = list(range(len(curves))) * _PROBE_COUNT
        for start in range(0, len(probes), len(frames)):
            curve_indices = probes[start : start + len(frames)]
            sample_indices = rng.permutation(len(frames))[: len(curve_indices)].tolist()
            steps = [_PROBE_STEP * self._get_unit(curves[index]) for index in curve_indices]
            points = [curves[index].keyframe_points[i] for index, i in zip(curve_indices, sample_indices, strict=True)]
            for point, step in zip(points, steps, strict=True):
                point.co.y += step
            errors = yield from self.measure_errors(sample_indices)
            for point, step in zip(points, steps, strict=True):
                point.co.y -= step
            np.maximum.at(sensitivities, curve_indices, errors / np.array(steps)[:, None])
        return sensitivities

    def get_min_sensitivity(self, curve: FCurve, sensitivities: FloatArray) -> float:
        """Return a lower bound for the (bones,) `sensitivities` of `curve`, which were measured in a few poses only."""
        scale = self.height / self._get_unit(curve)
        is_inactive = sensitivities.max() < 0.01 * _MIN_SENSITIVITY * scale
        return scale * (_INACTIVE_SENSITIVITY if is_inactive else _MIN_SENSITIVITY)

    def get_contact_mask(self, contacts: Mapping[str, Sequence[tuple[int, int]]]) -> NDArray[np.bool_]:
        """Return a (samples, bones) mask of the bones in `contacts` and their descendants, in those scene frames."""
        frames, bones = self._times.get_frames(range(self._times.count)), self._rig.armature.data.bones
        mask = np.zeros((len(frames), len(self._names)), bool)
        for name, intervals in contacts.items():
            names = [name, *(child.name for child in bones[name].children_recursive)] if name in bones else []
            for first, last in intervals:
                mask[np.ix_((frames >= first) & (frames <= last), np.isin(self._names, names))] = True
        return mask

    def _get_unit(self, curve: FCurve) -> float:
        return self._local_height if curve.data_path.endswith("location") else 1.0

    def _evaluate_points(self, sample_indices: list[int]) -> Generator[None, None, FloatArray]:
        """Return the (samples, bones, 3, points) world positions."""
        poses = yield from self._rig.evaluate_poses(sample_indices, self._names, (), self._time_slice_seconds)
        return np.stack(
            [poses.matrices[name] @ points for name, points in zip(self._names, self._points, strict=True)], axis=1
        )
