"""Samples the original of a fixed action, so that the viewport can draw its pose next to the current one."""

import json
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bpy.types import Action, Context, Object, Scene
from numpy.typing import NDArray

from ..runtime.scheduler import Steps, set_error_message
from ..scene import actions, keying, stored_settings
from ..scene.errors import SceneError
from ..scene.sampling import sampler, takes
from ..store import fingerprints
from ..store.selection import selection
from .request import throttle_steps


class GhostMotion(NamedTuple):
    armature_uid: int
    action_uid: int  # of the original
    frames: NDArray[np.float64]  # (samples,) action frames
    segments: NDArray[np.float32]  # (samples, bones, 2, 3): each bone's start and end, in world space and scene units

    def get_segments(self, frame: float) -> NDArray[np.float32]:
        """Return the (bones, 2, 3) segments at the action frame `frame`, interpolated linearly and clamped."""
        position = float(np.interp(frame, self.frames, np.arange(len(self.frames))))
        index = int(position)
        before, after = self.segments[index], self.segments[min(index + 1, len(self.frames) - 1)]
        return before + (after - before) * np.float32(position - index)


def get_original_of_active_action(armature: Object) -> Action | None:
    action = actions.get_active_action(armature)
    return action and keying.get_original_action(action)


class Ghost:
    """Owns the sampled motion of one original action."""

    def __init__(self) -> None:
        self._motion: GhostMotion | None = None
        self._attempted_key: tuple[int, int, str] | None = None  # armature UID, action UID and digest

    def get_motion(self, armature: Object) -> GhostMotion | None:
        """Return the sampled motion if it is that of the original of the armature's active action."""
        motion, original = self._motion, get_original_of_active_action(armature)
        is_current = motion and original and motion[:2] == (armature.session_uid, original.session_uid)
        return motion if is_current else None

    def plan_update(self, context: Context) -> Generator[None, None, Steps | None]:
        """Return a task that samples the original, or None if the ghost is hidden or up to date."""
        state, armature = context.window_manager.motion_judge, selection.get_armature(context)
        original = state.display.show_ghost and armature and get_original_of_active_action(armature)
        result = selection.get_result(context)
        if not (armature and original and result and result.heat) or armature.mode == "EDIT":
            return None
        scene = context.scene
        try:
            take = takes.plan_action(scene, armature, original)
            (fingerprint,) = yield from fingerprints.compute_fingerprints(scene, [take])
        except (SceneError, ReferenceError):
            return None
        key = take.armature.session_uid, original.session_uid, fingerprint.digest
        if key == self._attempted_key:
            return None
        return self._update_motion(scene, take, result.clip["view"]["bones"], key, state.error)

    def _update_motion(
        self, scene: Scene, take: takes.Take, bones: list[list[str]], key: tuple[int, int, str], previous_error: str
    ) -> Steps:
        set_error_message(previous_error)  # starting a task clears it
        self._motion = self._attempted_key = None
        try:
            with tempfile.TemporaryDirectory() as directory:
                yield from throttle_steps("Sampling", sampler.sample_takes(scene, [take], Path(directory)))
                segments = _read_segments(Path(directory), bones) / stored_settings.get_metres_per_unit(scene)
        except Exception:
            self._attempted_key = key  # a failed attempt is not repeated, but a cancelled one is
            raise
        to_action = takes.get_action_to_scene_mapping(scene, take.armature, take.is_solo).inverse
        frames = to_action.offset + to_action.scale * take.times.get_frames(np.arange(take.times.count))
        self._motion, self._attempted_key = GhostMotion(key[0], key[1], frames, segments.astype(np.float32)), key


def _read_segments(directory: Path, bones: list[list[str]]) -> NDArray[np.float32]:
    """Return (samples, bones, 2, 3) positions in metres from the sampled take. `bones` is `OverlayData.bones`."""
    (entry,) = json.loads((directory / "takes.json").read_text())
    indices = {name: index for index, name in enumerate(entry["names"])}
    matrices, segments = np.load(directory / "0.npy", mmap_mode="r"), []
    for bone, _, child in (row for row in bones if row[0] in indices):
        index = indices[bone]
        head, axis = matrices[:, index, :, 3], matrices[:, index, :, 1]
        rest_scale = np.linalg.norm(np.array(entry["rest"][index])[:, 1])
        tail = (
            matrices[:, indices[child], :, 3]
            if child in indices
            else head + axis * entry["lengths"][index] / rest_scale
        )
        segments.append(np.stack([head, tail], axis=1))
    return np.stack(segments, axis=1) if segments else np.zeros((len(matrices), 0, 2, 3), np.float32)


ghost = Ghost()
