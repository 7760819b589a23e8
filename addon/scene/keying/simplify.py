"""Replaces baked keys with sparse Bézier keys, while every deforming bone stays within a distance of its path.

Each curve gets a tolerance from how far it moves the bones. The rig is then evaluated with the fitted curves, and the
tolerances are lowered on the samples and curves that cause an excess, until none is left.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Action, FCurve, Scene

from .. import actions, temporary_data
from ..errors import SceneError
from ..sampling.parent_motion import resolve_isolation
from ..sampling.sampler import TIME_SLICE_SECONDS
from ..sampling.takes import Take
from ..transforms import REST_VALUES, FloatArray
from . import keyframes, working_copy
from .bone_errors import BoneErrorMeter
from .knot_selection import select_knots
from .sparse_keys import spline_to_keys
from .spline import Spline, SplineFitter

STANDARD_HEIGHT = 1.7  # metres; distances are given for a character of this height
CONTACT_TOLERANCE_FRACTION = 0.25  # of the tolerance, for a planted foot
_CURVE_FRACTION = 0.6  # of the tolerance, which one curve may use; errors of different curves rarely add up fully
_KNOT_SLACK = 2.0  # factor on the tolerance for selecting knots, since the least-squares fit then reduces the error
_STATIC_FRACTION = 0.02  # of its tolerance; a curve with a smaller range becomes one key
_MAX_ITERATION_COUNT = 24
_SELECTIVE_ITERATION_COUNT = 16  # later iterations lower the tolerance of every curve on a failing sample
_MIN_CAUSE_FRACTION = 0.7  # of the largest contribution to an excess; a curve that contributes less keeps its tolerance
_TIGHTENING_FACTOR = 0.7  # on a curve's current error, which gives its new tolerance
_MIN_TOLERANCE_FRACTION = 0.2  # of the previous tolerance; limits the tightening where a curve happens to be exact
_MIN_KEY_COUNT = 3  # a curve or a take with fewer keys or frames has none to remove
_FITTING_PROGRESS, _PROGRESS_DECAY = 0.7, 0.8  # progress after the first fit; it then approaches 1 geometrically


@dataclass(frozen=True)
class SimplifyResult:
    action: Action  # the working copy
    key_counts: tuple[int, int]  # of the whole action, before and after
    max_error: float  # metres on a character of `STANDARD_HEIGHT`


@dataclass
class _CurveFit:
    """One curve of the trial action, with its current spline."""

    curve: FCurve
    fitter: SplineFitter
    spline: Spline

    def lower_tolerances(self, tolerances: FloatArray) -> None:
        """Refit the segments whose `tolerances` are lower than before, and add the knots that they need.

        Their neighbours are refitted too. If those were fixed, many more knots would be needed to join them.
        """
        segments = self.spline.knots[1:-1].searchsorted(self.fitter.frames)
        lowered_segments = segments[tolerances < self.fitter.tolerances]
        is_active = np.isin(segments, np.add.outer(lowered_segments, [-1, 0, 1]))
        self.fitter = replace(self.fitter, tolerances=tolerances, is_active=is_active)
        self.spline = self.fitter.add_knots(self.spline)

    def write_keys(self) -> FloatArray:
        """Write the spline to the curve, and return the (samples,) absolute errors."""
        keyframes.write_keys(self.curve, spline_to_keys(self.spline))
        errors: FloatArray = np.abs(self.spline.evaluate(self.fitter.frames) - self.fitter.targets)
        return errors


def simplify_action(
    scene: Scene,
    take: Take,
    tolerance: float,
    contacts: Mapping[str, Sequence[tuple[int, int]]],
    time_slice_seconds: float = TIME_SLICE_SECONDS,
) -> Generator[float | None, None, SimplifyResult]:
    """Simplify the action of `take` into its working copy, yielding the progress or None after each time slice.

    `tolerance` is in metres on a character of `STANDARD_HEIGHT`. `contacts` has the scene frame ranges in which each
    foot bone is planted. User data changes only in the last slice. Raises SceneError if no key can be removed.
    """
    armature, action = take.armature, working_copy.get_editable_action(take)
    frames = working_copy.get_action_frames(scene, take)
    if len(frames) < _MIN_KEY_COUNT or frames[0] > frames[-1]:
        raise SceneError(
            f"'{action.name}' has fewer than {_MIN_KEY_COUNT} frames or plays backwards, so it cannot be simplified."
        )
    try:
        take = yield from resolve_isolation(scene, take, time_slice_seconds, 0.0)
        temporary_data.remove_data_blocks()
        meter = BoneErrorMeter(scene, take, action, time_slice_seconds)
        curves = [curve for curve in meter.list_fcurves() if _is_simplifiable(curve, frames)]
        original_keys = [keyframes.read_keys(curve) for curve in curves]
        yield from meter.record_reference()
        scale = meter.height / STANDARD_HEIGHT
        max_errors = tolerance * scale * np.where(meter.get_contact_mask(contacts), CONTACT_TOLERANCE_FRACTION, 1)
        yield from _fit_curves(meter, curves, frames, max_errors)
        new_keys = {}
        for curve, keys in zip(curves, original_keys, strict=True):
            fitted_keys = keyframes.replace_key_range(keys, keyframes.read_keys(curve), frames[0], frames[-1])
            if len(fitted_keys) < len(keys):
                new_keys[curve.data_path, curve.array_index] = fitted_keys
            keyframes.write_keys(curve, min(keys, fitted_keys, key=len))
            yield None
        max_error = float((yield from meter.measure_errors()).max()) / scale
    finally:
        temporary_data.remove_data_blocks()
    if not new_keys:
        raise SceneError(f"'{action.name}' has no keys that can be removed at this tolerance. Nothing was changed.")
    key_count = sum(len(curve.keyframe_points) for curve in actions.list_fcurves(action, armature))
    output_action, slot = working_copy.prepare_output_action(take, action)
    output_curves = working_copy.get_fcurve_container(output_action, slot).fcurves
    for (path, index), keys in new_keys.items():
        keyframes.write_keys(output_curves.find(path, index=index), keys)
    new_key_count = sum(len(curve.keyframe_points) for curve in output_curves)
    return SimplifyResult(output_action, (key_count, new_key_count), max_error)


def _is_simplifiable(curve: FCurve, frames: FloatArray) -> bool:
    """Return whether `curve` animates a transform on `frames` by interpolating its keys, without holds or repeats."""
    if (
        curve.mute
        or len(curve.keyframe_points) < _MIN_KEY_COUNT
        or curve.data_path.rpartition(".")[2] not in REST_VALUES
    ):
        return False
    modes = actions.read_property_array(curve.keyframe_points, "interpolation", dtype=np.int32)[:-1]
    is_one_cycle = np.allclose(curve.range(), frames[[0, -1]], rtol=0, atol=keyframes.FRAME_TOLERANCE)
    has_modifier_effect = any(modifier.type != "CYCLES" or not is_one_cycle for modifier in curve.modifiers)
    return not has_modifier_effect and not (modes == actions.CONSTANT).any()


def _fit_curves(
    meter: BoneErrorMeter, curves: Sequence[FCurve], frames: FloatArray, max_errors: FloatArray
) -> Generator[float | None, None, None]:
    """Replace the keys of `curves` so that the bones' errors are within the (samples, bones) `max_errors`."""
    values = []
    for curve in curves:
        values.append(keyframes.evaluate_without_modifiers(curve, frames))
        yield None
    moving_indices = [index for index, curve_values in enumerate(values) if np.ptp(curve_values) > 0]
    sensitivities = np.zeros((len(curves), max_errors.shape[1]))
    sensitivities[moving_indices] = yield from meter.measure_sensitivities(
        [curves[index] for index in moving_indices], frames, [values[index] for index in moving_indices]
    )
    fits, fitted_indices, is_any_sample = [], [], np.ones(len(frames), bool)
    for index, (curve, targets) in enumerate(zip(curves, values, strict=True)):
        min_sensitivity = meter.get_min_sensitivity(curve, sensitivities[index])
        tolerances = _CURVE_FRACTION / np.maximum(
            (sensitivities[index] / max_errors).max(axis=1), min_sensitivity / max_errors.max()
        )
        if np.ptp(targets) <= _STATIC_FRACTION * tolerances.min():
            keyframes.write_keys(curve, keyframes.create_constant_key(frames[0], targets[0]))
            continue
        fitter = SplineFitter(frames, targets, tolerances, is_any_sample, is_any_sample, pin_end_values=True)
        spline = fitter.add_knots(select_knots(frames, targets, _KNOT_SLACK * tolerances))
        yield _FITTING_PROGRESS * index / len(curves)
        fits.append(_CurveFit(curve, fitter, fitter.remove_knots(spline)))
        fitted_indices.append(index)
        yield _FITTING_PROGRESS * index / len(curves)
    if fits:
        yield from _refine_fits(meter, fits, sensitivities[fitted_indices], max_errors)


def _refine_fits(
    meter: BoneErrorMeter, fits: Sequence[_CurveFit], sensitivities: FloatArray, max_errors: FloatArray
) -> Generator[float | None, None, None]:
    """Lower the tolerances of `fits` and refit them until no bone exceeds `max_errors`."""
    curve_errors = np.array([fit.write_keys() for fit in fits])  # (curves, samples)
    for iteration in range(_MAX_ITERATION_COUNT):
        is_exceeded = (yield from meter.measure_errors()) > max_errors
        if not is_exceeded.any():
            return
        is_cause = np.tile(is_exceeded.any(axis=1) & (iteration >= _SELECTIVE_ITERATION_COUNT), (len(fits), 1))
        for bone_index in np.flatnonzero(is_exceeded.any(axis=0)).tolist():
            sample_indices = np.flatnonzero(is_exceeded[:, bone_index])
            contributions = curve_errors[:, sample_indices] * sensitivities[:, bone_index, None]
            is_cause[:, sample_indices] |= contributions > _MIN_CAUSE_FRACTION * contributions.max(axis=0)
        for index in np.flatnonzero(is_cause.any(axis=1)).tolist():
            fit, old_tolerances = fits[index], fits[index].fitter.tolerances
            lowered = np.clip(
                _TIGHTENING_FACTOR * curve_errors[index], _MIN_TOLERANCE_FRACTION * old_tolerances, old_tolerances
            )
            fit.lower_tolerances(np.where(is_cause[index], lowered, old_tolerances))
            curve_errors[index] = fit.write_keys()
            yield 1 - (1 - _FITTING_PROGRESS) * _PROGRESS_DECAY**iteration
