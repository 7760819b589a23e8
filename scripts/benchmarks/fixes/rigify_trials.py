"""Bakes a corrupted clip onto Rigify, samples, fixes and keys it as the add-on does, and samples the result."""

import contextlib
import math
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from addon.scene import keying, stored_settings
from addon.scene.errors import SceneError
from addon.scene.sampling import sampler, takes
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.formats.blender.samples import read_sampled_clips
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.rig.canonical_motion import clip_to_canonical_motion
from motion_judge.rig.mapping.mapper import map_rig
from motion_judge.rig.roles import PARENT_BY_ROLE, ROLES
from scripts.benchmarks.fixes import rigify
from scripts.benchmarks.fixes.metrics import LEG_LENGTH_CM, ClipVersions

MODES = ("IK", "FK", "switch")
_Z_UP = rot.rotvec_to_quat(np.array([math.pi / 2, 0, 0]))

stored_settings.register()


class RigifyCharacter:
    """A Rigify rig generated to fit one Y-up clip.

    For an odd `excerpt_index`, the IK/FK switch takes four frames, and the legs have pole targets only in "switch"
    mode.
    """

    def __init__(self, clip: Clip, excerpt_index: int) -> None:
        bones = map_rig(clip).bones
        canonical = clip_to_canonical_motion(clip, bones, "y")
        for role in ROLES:
            bones[role] = bones.get(role, bones.get(PARENT_BY_ROLE.get(role, "")))  # type: ignore[assignment]
        self._clip, self._bones, self._is_odd_excerpt = clip, [bones[role] for role in ROLES], excerpt_index % 2 == 1
        self._frame_offsets = rot.get_relative_quats(
            clip.get_world_transforms(self._bones)[0][0], canonical.rotations[0]
        )
        self._metres_per_unit = LEG_LENGTH_CM / 100 / canonical.body_size
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.context.scene.render.fps = round(clip.fps)
        with contextlib.redirect_stdout(None):
            self._rig = rigify.generate_rig(self._compute_role_motion(clip))
        self._keys: dict[Clip, rigify.ControlKeys] = {}
        self._clean: dict[str, Clip] = {}

    def run_trial(self, corrupted: Clip, mode: str, switch_frame: int) -> ClipVersions:
        """Bake and fix `corrupted` in `mode`, one of `MODES`. "switch" changes from IK to FK at `switch_frame`."""
        frames_since_switch = np.arange(len(corrupted)) - switch_frame
        switch = np.clip(frames_since_switch / 4 + 0.5 if self._is_odd_excerpt else frames_since_switch, 0, 1)
        fk_weights = {"IK": 0 * switch, "FK": 0 * switch + 1, "switch": switch}[mode].tolist()
        leg_poles = mode == "switch" or not self._is_odd_excerpt
        clean = self._clean.get(mode)
        if clean is None or mode == "switch":
            clean = self._clean[mode] = self._bake_and_sample(self._clip, fk_weights, leg_poles)
        baked = self._bake_and_sample(corrupted, fk_weights, leg_poles)
        fixed = fix_clip(baked)
        messages = fixed.messages
        with tempfile.TemporaryDirectory() as directory:
            if fixed.correction:
                fixed.correction.save_npz(path := Path(directory, "fix.npz"))
                try:
                    _run_to_completion(keying.apply_correction(bpy.context.scene, self._plan_take(), path, math.inf))
                except SceneError as error:
                    messages = [str(error), *messages]
        return ClipVersions(clean, baked, self._sample_clip() if fixed.correction else baked, messages)

    def _bake_and_sample(self, clip: Clip, fk_weights: list[float], leg_poles: bool) -> Clip:
        if clip not in self._keys:
            self._keys[clip] = rigify.compute_control_keys(self._rig, self._compute_role_motion(clip))
        rigify.bake_action(self._rig, self._keys[clip], fk_weights, leg_poles=leg_poles)
        return self._sample_clip()

    def _compute_role_motion(self, clip: Clip) -> rigify.RoleMotion:
        rotations, positions = clip.get_world_transforms(self._bones)
        rotations = rot.multiply_quats(
            rot.multiply_quats(_Z_UP, rot.multiply_quats(rotations, self._frame_offsets)), rot.invert_quats(_Z_UP)
        )
        positions = rot.rotate_vectors(_Z_UP, positions) * self._metres_per_unit
        return {role: (rotations[:, index], positions[:, index]) for index, role in enumerate(ROLES)}

    def _plan_take(self) -> takes.Take:
        return takes.plan_takes(bpy.context.scene, self._rig, "ACTION")[0]

    def _sample_clip(self) -> Clip:
        with tempfile.TemporaryDirectory() as directory:
            _run_to_completion(sampler.sample_takes(bpy.context.scene, [self._plan_take()], Path(directory), math.inf))
            return read_sampled_clips(Path(directory), "")[0]


def _run_to_completion(task: Generator[float, None, Any]) -> None:
    for _ in task:
        pass
