"""Streams a set of clips one file at a time."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby

from motion_judge.batch.array_inputs import resolve_config
from motion_judge.batch.inputs import PathName, create_inputs, find_files
from motion_judge.formats.selection import Selection
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config


def iter_clips_by_file(
    motion: PathName | Sequence[Clip], selection: Selection, config: PathName | Config | None, read_errors: list[str]
) -> Iterator[tuple[float, list[Clip], Config]]:
    """Yield the progress fraction, the clips and the config of each file in `motion`.

    The message of each unreadable file or action is appended to `read_errors`.
    """
    if isinstance(motion, str | os.PathLike):
        files = create_inputs(find_files([motion]), config)
        for index, file in enumerate(files):
            clips, error_results, _ = file.read_selection(selection)
            read_errors += [result.error or "" for result in error_results]
            yield index / len(files), clips, file.settings if clips else Config()
    else:
        settings = resolve_config(config)
        groups = [list(clips) for _, clips in groupby(motion, lambda clip: clip.source)]
        yield from ((index / len(groups), clips, settings) for index, clips in enumerate(groups))
