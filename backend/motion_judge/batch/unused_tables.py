"""Finds the `[[clips]]` tables of a run's config files that match none of its clips."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from motion_judge.batch.inputs import InputFile
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult


class UnusedTableTracker:
    def __init__(self, files: Mapping[str, InputFile]) -> None:
        """Track the configs of `files`, the inputs of the run by name."""
        self._files = files
        self._unused_patterns: dict[Path | None, list[str]] = {}  # by config file

    def record_clip(self, clip: ClipResult) -> None:
        """Mark the tables that match `clip`, or the source that it was compared with, as used."""
        for named_clip in filter(None, [clip, clip.comparison]):
            file = self._files[named_clip.source]
            if isinstance(config := file.config, Config):
                patterns = self._unused_patterns.setdefault(config.path, [table.match for table in config.clips])
                patterns[:] = [
                    pattern
                    for pattern in patterns
                    if not config.matches_pattern(pattern, named_clip.action or "", file.path)
                ]

    def list_notes(self) -> Iterator[str]:
        for path, patterns in self._unused_patterns.items():
            if patterns:
                quoted_patterns = ", ".join(f'"{pattern}"' for pattern in patterns)
                yield f"No clip of this run matches {quoted_patterns} in {path.name if path else 'the config'}."
