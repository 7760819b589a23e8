"""Detects, explains and fixes faults in skeletal animation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from motion_judge.common.errors import JudgeError

if TYPE_CHECKING:
    from motion_judge.api.arrays import fix_arrays, score_arrays
    from motion_judge.api.compare import compare_files
    from motion_judge.api.fix import fix_files
    from motion_judge.api.fmd import measure_fmd
    from motion_judge.api.score import score_files
    from motion_judge.api.style import generate_style_file, map_style_files, transfer_style_file
    from motion_judge.fmd.frechet import frechet_distance
    from motion_judge.training.custom_profile import train_profile

__all__ = [
    "JudgeError",
    "compare_files",
    "fix_arrays",
    "fix_files",
    "frechet_distance",
    "generate_style_file",
    "map_style_files",
    "measure_fmd",
    "score_arrays",
    "score_files",
    "train_profile",
    "transfer_style_file",
]
_MODULE_BY_EXPORT = {
    "compare_files": "api.compare",
    "fix_arrays": "api.arrays",
    "fix_files": "api.fix",
    "frechet_distance": "fmd.frechet",
    "measure_fmd": "api.fmd",
    "generate_style_file": "api.style",
    "map_style_files": "api.style",
    "score_arrays": "api.arrays",
    "score_files": "api.score",
    "train_profile": "training.custom_profile",
    "transfer_style_file": "api.style",
}


def __getattr__(name: str) -> Any:
    """Import the public function `name` on first use, so that importing the package loads no third-party library."""
    if name in _MODULE_BY_EXPORT:
        return getattr(import_module(f"{__name__}.{_MODULE_BY_EXPORT[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
