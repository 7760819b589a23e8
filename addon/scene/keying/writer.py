"""Solves a correction on a temporary copy of the rig, verifies it by resampling, and then keys the user's action."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from bpy.types import Action, Scene

from .. import actions, stored_settings, temporary_data
from ..errors import SceneError
from ..sampling.parent_motion import resolve_isolation
from ..sampling.sampler import TIME_SLICE_SECONDS
from ..sampling.takes import Take
from ..transforms import get_rotation_property
from . import control_solver, controls, keyframes, working_copy
from .bindings import Binding
from .channels import MIN_KEYED_CHANGE, Channel
from .target_pose import Residual, TargetPose
from .trial_rig import TrialRig

MAX_ITERATION_COUNT = 10
CONVERGENCE_THRESHOLD = 3 * MIN_KEYED_CHANGE  # a sample has converged when all its control deltas are smaller
_MAX_RESIDUAL_FRACTION = 0.7  # of the initial residual; a correction within tolerance must still have an effect
# (tolerance in radians or body sizes, whether properties without keys are left alone), for an action that is not baked
_FIT_ATTEMPTS = ((0.004, True), (0.004, False), (0.001, False))
_MAX_ADDED_RATIO = 0.5  # of the pose tolerance; the error that sparse keys may add to that of baked keys
_SOLVER_PROGRESS, _PROGRESS_DECAY = 0.9, 0.6  # progress approaches the first value geometrically
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class KeyingResult:
    action: Action  # the working copy
    controls: list[str]  # the bones that were keyed
    frames: tuple[float, float]  # the first and the last scene frame that changed


def apply_correction(
    scene: Scene,
    take: Take,
    path: Path,
    time_slice_seconds: float = TIME_SLICE_SECONDS,
    *,
    in_place: bool = False,
    bake: bool = False,
) -> Generator[float, None, KeyingResult]:
    """Key the correction at `path` into `take`, yielding the approximate progress (0 to 1) after each time slice.

    User data changes only in the last slice. `in_place` keys the action itself instead of a working copy. `bake`
    keys every changed sample, even in a sparse action. Raises SceneError if the correction is stale or the rig cannot
    reach the target poses.
    """
    armature, action = take.armature, working_copy.get_editable_action(take)
    if in_place and not stored_settings.is_editable(action):
        raise SceneError(f"The action '{action.name}' is linked. Fix the file that it comes from.")
    target = TargetPose(path, take.times.count)
    if target.changed_indices[-1] >= take.times.count or any(name not in armature.pose.bones for name in target.names):
        raise _create_stale_error()
    target.remove_rigid_bones(armature)
    try:
        take = yield from resolve_isolation(scene, take, time_slice_seconds, 0.0)
    finally:
        temporary_data.remove_data_blocks()
    residuals: list[Residual] = []
    for bindings in controls.list_binding_candidates(
        armature, action, target.names, target.torso_reference_bone, take.isolation.disabled_targets
    ):
        try:
            solver = _CorrectionSolver(scene, take, action, target, bindings, time_slice_seconds)
            residual = yield from _report_progress(solver.solve_controls(bake), solver)
        finally:
            temporary_data.remove_data_blocks()
        changed_channels = [channel for channel in solver.channels.values() if channel.has_new_keys()]
        if changed_channels and residual.max_ratio <= 1:
            output_action, slot = working_copy.prepare_output_action(take, action, in_place=in_place)
            for channel in changed_channels:
                channel.copy_keys(output_action, slot)
                if not in_place:
                    working_copy.record_unkeyed_values(output_action, channel.list_unkeyed_values())
            sample_indices = np.flatnonzero(
                np.any([channel.get_changed_mask() for channel in changed_channels], axis=0)
            ).tolist()
            names = list(dict.fromkeys(channel.bone for channel in changed_channels))
            return KeyingResult(output_action, names, (take.times[sample_indices[0]], take.times[sample_indices[-1]]))
        residuals.append(residual)
    residual = min(residuals)
    raise SceneError(
        f"The fix cannot drive '{armature.name}': '{residual.bone}' does not follow its keys on frame "
        f"{take.times[residual.sample_index]:.0f}. A constraint, driver, modifier or NLA track may override it. "
        "Nothing was changed; bake the action to unconstrained bones and fix the baked action."
    )


def _create_stale_error() -> SceneError:
    return SceneError("The animation has changed since it was scored. Nothing was changed; try the fix again.")


def _report_progress(
    steps: Generator[None, None, _Result], solver: "_CorrectionSolver"
) -> Generator[float, None, _Result]:
    """Run `steps`, yielding `solver.progress` after each, and return the generator's result."""
    try:
        while True:
            next(steps)
            yield solver.progress
    except StopIteration as stop:
        return stop.value
    finally:
        steps.close()


class _CorrectionSolver:
    """Iteratively adjusts the controls of one set of bindings until the measured bones reach their targets."""

    def __init__(
        self,
        scene: Scene,
        take: Take,
        action: Action,
        target: TargetPose,
        bindings: Sequence[Binding],
        time_slice_seconds: float,
    ):
        self.progress = 0.0
        self.channels: dict[tuple[str, str], Channel] = {}
        self._target, self._bindings, self._time_slice_seconds = target, bindings, time_slice_seconds
        self._frames = working_copy.get_action_frames(scene, take)
        self._is_baked = keyframes.is_baked(actions.list_fcurves(action, take.armature), self._frames)
        self._trial_rig = TrialRig(scene, take, action)
        rig = self._trial_rig.armature
        self._is_additive = not take.is_solo and _is_additive_take(take)
        self._equivalent_bones = controls.map_equivalent_bones(rig, target.names)
        control_bones = [rig.pose.bones[binding.control] for binding in bindings]
        required_bones = [
            *target.names,
            *(bone.name for bone in control_bones),
            *(bone.parent.name for bone in control_bones if bone.parent),
        ]
        self._bones = list(
            dict.fromkeys([*required_bones, *(binding.joint_bone for binding in bindings if binding.joint_bone)])
        )
        self._switches = {(switch.bone, switch.name) for binding in bindings for switch in binding.switches}

    def solve_controls(self, bake: bool) -> Generator[None, None, Residual]:
        """Update `channels` and return the final residual. Yields after each time slice."""
        target, trial_rig = self._target, self._trial_rig
        poses = yield from self._evaluate_poses(target.sample_indices)
        if not target.initialize_targets(poses):
            raise _create_stale_error()
        yield
        initial_residual, active_indices = target.compute_residual(poses), np.arange(len(target.sample_indices))
        for iteration in range(MAX_ITERATION_COUNT):
            self.progress = _SOLVER_PROGRESS * (1 - _PROGRESS_DECAY ** (iteration + 1))
            is_unconverged = np.zeros(len(active_indices), dtype=bool)
            yield
            corrections = target.compute_corrections(poses, active_indices)
            for delta in control_solver.compute_control_deltas(
                trial_rig.armature, self._bindings, self._equivalent_bones, poses, corrections, iteration == 0
            ):
                scale = target.body_size if delta.kind == "translate" else 1
                magnitudes = delta.magnitudes / scale * target.is_changed[active_indices]
                is_significant = magnitudes > (MIN_KEYED_CHANGE if iteration == 0 else CONVERGENCE_THRESHOLD)
                if is_significant.any():
                    is_unconverged |= is_significant
                    sample_indices = target.sample_indices[active_indices][is_significant]
                    channel = self._apply_delta(
                        delta, sample_indices, delta.values[is_significant], delta.magnitudes[is_significant]
                    )
                    channel.bake_keys()
                yield
            if (iteration > 0 and not is_unconverged.any()) or iteration == MAX_ITERATION_COUNT - 1:
                break
            if iteration > 0:  # the first one is followed by all samples, which verifies a rig that it solves exactly
                active_indices = active_indices[is_unconverged]
            poses = yield from self._evaluate_poses(target.sample_indices[active_indices])
        residual = yield from self._verify_keys(initial_residual, poses if iteration == 1 else None)
        if bake or self._is_baked or residual.max_ratio > 1:
            return residual
        return (yield from self._fit_sparse_keys(initial_residual, residual))

    def _fit_sparse_keys(self, initial_residual: Residual, baked_residual: Residual) -> Generator[None, None, Residual]:
        """Replace the baked keys with the first of `_FIT_ATTEMPTS` that is nearly as accurate."""
        is_editable = np.isin(np.arange(len(self._frames)), self._target.changed_indices)
        for tolerance, keyed_only in _FIT_ATTEMPTS:
            if keyed_only and all(channel.is_keyed for channel in self.channels.values()):
                continue
            for channel in self.channels.values():
                if keyed_only and not channel.is_keyed:
                    channel.restore_keys()
                else:
                    yield from channel.fit_keys(is_editable, tolerance)
            residual = yield from self._verify_keys(initial_residual)
            if residual.max_ratio <= min(baked_residual.max_ratio + _MAX_ADDED_RATIO, 1):
                return residual
        for channel in self.channels.values():
            channel.bake_keys()
            yield
        return baked_residual

    def _verify_keys(
        self, initial_residual: Residual, poses: control_solver.Poses | None = None
    ) -> Generator[None, None, Residual]:
        """Return the residual of the trial rig. It is infinite if the keys have no effect or spin on a subframe.

        `poses` are the rig's current poses on all samples of the target, if they are known.
        """
        poses = poses or (yield from self._evaluate_poses(self._target.sample_indices))
        residual = self._target.compute_residual(poses)
        is_valid = residual.ratio_sum < _MAX_RESIDUAL_FRACTION * initial_residual.ratio_sum
        for channel in self.channels.values():
            yield
            is_valid = is_valid and not channel.has_subframe_spin()
        return residual if is_valid else residual._replace(max_ratio=np.inf)

    def _evaluate_poses(self, sample_indices: np.ndarray) -> Generator[None, None, control_solver.Poses]:
        return self._trial_rig.evaluate_poses(
            sample_indices.tolist(), self._bones, self._switches, self._time_slice_seconds
        )

    def _apply_delta(
        self, delta: control_solver.ControlDelta, sample_indices: np.ndarray, values: np.ndarray, magnitudes: np.ndarray
    ) -> Channel:
        trial_rig = self._trial_rig
        bone = trial_rig.armature.pose.bones[delta.control]
        name = "location" if delta.kind == "translate" else get_rotation_property(bone)
        if (bone.name, name) not in self.channels:
            unit = (
                self._target.body_size * np.linalg.norm(values[0]) / magnitudes[0] if delta.kind == "translate" else 1.0
            )
            container = working_copy.get_fcurve_container(trial_rig.action, trial_rig.slot)
            self.channels[bone.name, name] = Channel(
                bone, name, container, self._frames, is_additive=self._is_additive, unit=unit
            )
        channel = self.channels[bone.name, name]
        if delta.kind == "translate" or (delta.kind == "swivel" and name == "rotation_euler"):
            channel.values[sample_indices] += values
        else:
            channel.rotate_samples(sample_indices, values)
        return channel


def _is_additive_take(take: Take) -> bool:
    """Return whether the action is blended with the NLA strips below it instead of replacing them."""
    animation = take.armature.animation_data
    if animation.use_tweak_mode:
        return any(strip.active and strip.blend_type != "REPLACE" for strip in actions.iter_strips(take.armature))
    return animation.action_blend_type != "REPLACE" and any(actions.iter_strips(take.armature, enabled_only=True))
