"""Plays a range of frames repeatedly through the preview range, and restores the user's preview range afterwards."""

from typing import NamedTuple

import bpy
from bpy.types import Context, Scene

PADDING_SECONDS = 0.3  # on both sides, so that a fault of one frame is seen in context


class _PreviewRange(NamedTuple):
    scene_uid: int
    is_enabled: bool
    first: int
    last: int


class RangeLoop:
    """Owns the preview range while it loops. The loop ends as soon as the user sets another preview range."""

    def __init__(self) -> None:
        self._loop_history: set[_PreviewRange] = set()  # undo can bring back the range of an earlier finding
        self._user_range: _PreviewRange | None = None

    def is_active(self, scene: Scene) -> bool:
        return _read_preview_range(scene) in self._loop_history

    def set_range(self, scene: Scene, first: int, last: int) -> None:
        """Loop the scene frames `first` to `last`, extended by `PADDING_SECONDS`."""
        if not self.is_active(scene):
            self._user_range, self._loop_history = _read_preview_range(scene), set()
        padding = round(PADDING_SECONDS * scene.render.fps / scene.render.fps_base)
        _write_preview_range(scene, _PreviewRange(scene.session_uid, True, first - padding, last + padding))
        self._loop_history.add(_read_preview_range(scene))

    def restore_range(self, scene: Scene) -> None:
        if self._user_range and self.is_active(scene):
            _write_preview_range(scene, self._user_range)


def set_playback(context: Context, is_playing: bool) -> None:
    if not bpy.app.background and context.screen and context.screen.is_animation_playing != is_playing:
        bpy.ops.screen.animation_play()


def _read_preview_range(scene: Scene) -> _PreviewRange:
    return _PreviewRange(scene.session_uid, scene.use_preview_range, scene.frame_preview_start, scene.frame_preview_end)


def _write_preview_range(scene: Scene, preview_range: _PreviewRange) -> None:
    scene.use_preview_range = True  # enabling it initialises an empty range, so this comes first
    scene.frame_preview_start = preview_range.first
    scene.frame_preview_end = preview_range.last
    scene.use_preview_range = preview_range.is_enabled


range_loop = RangeLoop()
