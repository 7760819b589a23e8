"""Selects the armatures, actions and frames to read from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from motion_judge.common.errors import JudgeError
from motion_judge.common.text import join_names


@dataclass(frozen=True)
class Selection:
    """A filter on armatures, actions and frames. A field that is None does not restrict the selection."""

    armature: str | None = None
    action: str | None = None  # a name or a glob
    frames: tuple[int, int] | None = None  # inclusive range in the source's frame numbers
    excluded_armature: str | None = None  # never selected
    fall_back_to_all_actions: bool = False  # select all actions if `action` matches none

    def select_armatures(self, names: Sequence[str], source: str) -> list[int]:
        """Return the indices of the selected armature `names`. Raise JudgeError, naming `source`, if there are none."""
        indices = [i for i, name in enumerate(names) if self._includes_armature(name)]
        if not indices and self.armature in (None, self.excluded_armature):
            raise JudgeError(f"{source}: it has no animated armature besides '{self.excluded_armature}'.")
        if not indices:
            raise JudgeError(f"{source}: no armature is named '{self.armature}'. It has: {join_names(names)}.")
        return indices

    def select_actions(self, names: Sequence[str], source: str) -> list[int]:
        """Return the indices of the selected action `names`.

        `action` is compared literally as well as by glob, so that 'Run [loop]' matches itself.
        """
        indices = [i for i, name in enumerate(names) if self._includes_action(name)]
        if not indices and self.fall_back_to_all_actions:
            return list(range(len(names)))
        if not indices:
            raise JudgeError(
                f"{source}: no action matches '{self.action}'. It has: {join_names([*dict.fromkeys(names)])}."
            )
        return indices

    def includes_clip(self, armature: str, action: str) -> bool:
        return self._includes_armature(armature) and self._includes_action(action)

    def _includes_armature(self, name: str) -> bool:
        return self.armature in (None, name) and name != self.excluded_armature

    def _includes_action(self, name: str) -> bool:
        return self.action in (None, name) or fnmatchcase(name, self.action or "")


SELECT_ALL = Selection()
