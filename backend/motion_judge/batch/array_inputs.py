"""Reads clips from arrays in memory, with the readers and limits of array files."""

from pathlib import Path
from typing import Any

from motion_judge.batch.inputs import PathName
from motion_judge.common.errors import JudgeError
from motion_judge.formats.npz.archive import ArrayArchive
from motion_judge.formats.npz.containers import flatten_container
from motion_judge.formats.npz.reader import list_sequences
from motion_judge.formats.validation import check_clip
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config, load_config
from motion_judge.schema.results import ClipResult

MotionArrays = Any  # a NumPy array, a torch tensor, a dictionary of them, or a list of any of these


class ArrayInput:
    """The sequences in `container`. `fps` and `lengths` take precedence over its items of the same names."""

    def __init__(self, container: MotionArrays, name: str, fps: float | None = None, lengths: Any = None) -> None:
        self.archive = ArrayArchive(name, flatten_container(container, name))
        self.archive.arrays |= flatten_container({"fps": fps, "lengths": lengths}, name)
        self.sequences = list_sequences(self.archive, name)
        if lengths is not None and not all("lengths" in item.layout.archive.arrays for item in self.sequences):
            raise JudgeError(f"{name}: `lengths` must be integers, and applies only to one padded batch.")

    def read_sequences(self) -> list[Clip | ClipResult]:
        """Return a clip for each sequence, or a result with status "refused" if it is invalid."""
        entries: list[Clip | ClipResult] = []
        for sequence in self.sequences:
            try:
                check_clip(clip := sequence.read_clip())
                entries.append(clip)
            except JudgeError as error:
                source, armature, action = self.archive.source, sequence.armature, sequence.action
                entries.append(
                    ClipResult(source=source, armature=armature, action=action, status="refused", error=str(error))
                )
        return entries


def resolve_config(config: PathName | Config | None) -> Config:
    """Return the config for clips that have no file: `config`, the file at that path, or the defaults."""
    return config if isinstance(config, Config) else load_config(Path(config)) if config else Config()
