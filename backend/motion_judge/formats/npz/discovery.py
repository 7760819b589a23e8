"""Distinguishes a generator's motion files from the checkpoints, body models and statistics in the same directory."""

from pathlib import Path

import numpy as np

from motion_judge.common.errors import JudgeError
from motion_judge.formats.npz.files import ARRAY_SUFFIXES, PICKLE_SUFFIXES, open_archive
from motion_judge.formats.npz.reader import find_layouts
from motion_judge.formats.validation import check_file

_MAX_AUXILIARY_NUMPY_BYTES = 65_536  # larger NumPy files are not opened during a directory search


def is_auxiliary_file(path: Path) -> bool:
    """Return whether a directory search should skip `path`, because it has a suffix of arrays but is not motion.

    A pickle or torch file is skipped unless it evidently holds motion. A NumPy file is skipped only if it evidently
    holds none, so that a corrupted or unsupported one is reported.
    """
    if (suffix := path.suffix.lower()) not in ARRAY_SUFFIXES:
        return False
    is_pickle = suffix in PICKLE_SUFFIXES
    try:
        if not is_pickle and path.stat().st_size > _MAX_AUXILIARY_NUMPY_BYTES:
            return False
        check_file(path)
        with open_archive(path) as archive, np.errstate(all="ignore"):
            layouts = find_layouts(archive)
            if is_pickle:
                return not any(layout.leading_shape[-1] > 1 and layout.is_unambiguous() for layout in layouts)
            has_only_vectors = all(len(array.shape) < 2 for array in archive.arrays.values())
            is_body_shape = "betas" in archive.arrays and not archive.find_name("poses", "trans")
            return not (layouts or archive.rejected_names) and (has_only_vectors or is_body_shape)
    except (JudgeError, OSError):
        return is_pickle
