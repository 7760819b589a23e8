"""JSON output of pydantic models."""

from pathlib import Path
from typing import TYPE_CHECKING

from motion_judge.common.atomic_write import write_atomically

if TYPE_CHECKING:  # the command line imports this module at startup, before it needs pydantic
    from pydantic import BaseModel


def write_model_json(model: "BaseModel", path: Path) -> None:
    """Write `model` to `path` atomically, as one line of UTF-8 JSON."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(model.model_dump_json() + "\n", encoding="utf-8")
