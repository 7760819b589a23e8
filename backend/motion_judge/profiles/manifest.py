"""Loads profiles: directories with a versioned manifest and network weights. `humanoid` is built in."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from pydantic import BaseModel, Field, ValidationError

from motion_judge.common.errors import JudgeError
from motion_judge.profiles.calibration import Calibration
from motion_judge.rig.creature import Creature
from motion_judge.rig.features import CHANNELS, CHANNELS_BY_VERSION

MANIFEST_NAME = "profile.json"
ModelName = Literal["real", "synthetic", "faults"]
_Model = TypeVar("_Model", bound=BaseModel)


class Manifest(BaseModel):
    """The schema of profile.json. Each network is stored beside it as NAME.onnx and NAME.safetensors."""

    version: Literal[1, 2] = 1  # selects the input of the flows from CHANNELS_BY_VERSION
    channels: tuple[str, ...] = CHANNELS
    networks: dict[ModelName, dict[str, Any]]  # the constructor arguments of each network
    calibration: Calibration
    creature: Creature | None = None  # the skeleton of a non-humanoid profile
    training: dict[str, Any] = Field(default_factory=dict)  # training metadata, for reference only


def load_profile(name: str) -> tuple[Path, Manifest]:
    """Return the directory and manifest of the profile `name`, which is a built-in name or a directory path."""
    return _load_built_in_profile(name) or _read_profile(name, Path(name).resolve())


@lru_cache(maxsize=16)
def _load_built_in_profile(name: str) -> tuple[Path, Manifest] | None:
    directory = Path(__file__).parent / name
    return _read_profile(name, directory) if name.isidentifier() and (directory / MANIFEST_NAME).is_file() else None


def _read_profile(name: str, directory: Path) -> tuple[Path, Manifest]:
    try:
        manifest = read_manifest(directory / MANIFEST_NAME, Manifest)
    except OSError as error:
        raise JudgeError(
            f"{name} is not a profile: it has no {MANIFEST_NAME}. Give 'humanoid' or a profile directory."
        ) from error
    if manifest.channels != CHANNELS_BY_VERSION[manifest.version]:
        raise JudgeError(f"The profile {name} was trained on features that this version does not compute. Retrain it.")
    return directory, manifest


def read_manifest(path: Path, model: type[_Model]) -> _Model:
    """Parse the JSON file at `path` as `model`. Each call rereads it, so that a server sees a retrained profile."""
    try:
        return cast(_Model, _parse_manifest(path.read_bytes(), model))
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"])) or "the file"
        raise JudgeError(
            f"{path} is corrupted or from a newer Motion Judge ({location}: {first_error['msg']})."
        ) from error


@lru_cache(maxsize=16)
def _parse_manifest(text: bytes, model: type[BaseModel]) -> BaseModel:
    return model.model_validate_json(text)
