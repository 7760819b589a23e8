"""Applies the backend's corrections to the controls of a rig, as keyframes in a working copy of its action."""

from .controls import find_active_controls
from .simplify import SimplifyResult, simplify_action
from .working_copy import get_original_action
from .writer import KeyingResult, apply_correction

__all__ = [
    "KeyingResult",
    "SimplifyResult",
    "apply_correction",
    "find_active_controls",
    "get_original_action",
    "simplify_action",
]
