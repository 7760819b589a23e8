"""The options and secondary outputs of reading a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from motion_judge.common.errors import JudgeError
from motion_judge.schema.config import Config

DEFAULT_TIMEOUT_S = 300.0


class ActionFailure(NamedTuple):
    armature: str
    action: str
    error: JudgeError


@dataclass
class ReadContext:
    """Reader options, and the failures and dependencies that a reader records.

    Unless `is_lenient`, an error in one action rejects the whole file.
    """

    is_lenient: bool = False
    timeout: float = DEFAULT_TIMEOUT_S  # seconds that Blender may take to open the file
    ground_config: Config | None = None  # names the ground of a Blender scene; without it, no ground is read
    failures: list[ActionFailure] = field(default_factory=list)
    dependencies: list[Path] | None = field(default_factory=list)  # other files that were read; None if unknown

    @contextmanager
    def capture_errors(self, armature: str, action_name: str) -> Iterator[None]:
        """Record a JudgeError from the block as a failure of this action if `is_lenient`; otherwise propagate it."""
        try:
            yield
        except JudgeError as error:
            if not self.is_lenient:
                raise
            self.failures.append(ActionFailure(armature, action_name, error))
