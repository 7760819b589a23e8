"""User settings and their configuration file, motion-judge.toml."""

import os
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from motion_judge.common.errors import JudgeError
from motion_judge.motion.clip import Clip
from motion_judge.schema.results import FailOn

CONFIG_NAME = "motion-judge.toml"

Preset = Literal["mocap", "game", "stylised"]
CheckName = Literal[
    "foot_skate",
    "ground_penetration",
    "floating",
    "pop",
    "jitter",
    "freeze",
    "over_smoothing",
    "joint_limit",
    "bone_length",
    "orientation",
    "unanimated",
    "gravity",
    "balance",
    "overextension",
    "self_intersection",
    "mesh_intersection",
    "loop_seam",
    "unlikely_motion",
    "contact_lost",
    "pose_mismatch",
    "travel_mismatch",
    "timing_mismatch",
    "sides_swapped",
    "regression",
]
Threshold = Annotated[float, Field(gt=0, allow_inf_nan=True)]
_Model = TypeVar("_Model", bound=BaseModel)


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class CheckSettings(_StrictModel):
    """Settings of one check. An omitted threshold uses the preset's value; `inf` disables that severity."""

    enabled: bool = True
    warning: Threshold | None = None
    error: Threshold | None = None
    silence: list[tuple[int, int]] = []  # ranges of the source's frames, ends included


class Settings(_StrictModel):
    """Settings for scoring one clip. Fields that are None are inferred from the motion."""

    preset: Preset | Literal["auto"] = "auto"
    fail_on: FailOn = "error"
    rig: dict[str, str] = {}  # role to bone name; "" unmaps the role
    up: Literal["x", "y", "z", "-x", "-y", "-z"] | None = None
    floor: float | None = None  # along the up axis, in the source's units
    # names of the objects and collections that are the ground, in a Blender scene
    ground: Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = []
    loop: bool | None = None
    airborne: bool | None = None  # True if the body has no ground support, as in flying, falling or swimming
    gravity: Annotated[float, Field(gt=0)] = 9.81  # m/s²
    treadmill_speed: Annotated[float, Field(ge=0)] | None = None  # m/s
    treadmill_direction: float | None = None  # degrees from the facing direction; 90 is left
    # foot bone to ranges of the source's frames, ends included; they replace the estimated contacts of that foot
    contacts: dict[str, list[tuple[int, int]]] = {}
    checks: dict[CheckName, CheckSettings] = {}


class ClipSettings(Settings):
    """Settings for the clips whose action, file name or path matches the glob pattern `match`."""

    match: str


class Config(Settings):
    """The contents of a motion-judge.toml file, merged with the caller's overrides."""

    version: Literal[1] = 1
    clips: list[ClipSettings] = []
    _path: Path | None = None

    @property
    def path(self) -> Path | None:
        """The absolute path of the loaded config file, or None."""
        return self._path

    def apply_overrides(self, overrides: Mapping[str, Any]) -> Self:
        """Return a copy in which `overrides` take precedence over the file's settings. None values are ignored."""
        provided = {key: value for key, value in overrides.items() if value is not None}
        override_table = _validate_model(ClipSettings, {**provided, "match": "*"}, "The settings")
        top_level_values = _merge_settings(
            self.model_dump(exclude_unset=True), override_table.model_dump(exclude_unset=True, exclude={"match"})
        )
        config = self.model_validate({**top_level_values, "clips": [*self.clips, override_table]})
        config._path = self._path
        return config

    def get_clip_settings(self, clip: Clip) -> Settings:
        """Merge the top-level settings, the matching [[clips]] tables in order, and `clip.overrides`."""
        return self.resolve_settings(clip.action, clip.path or Path(clip.source), clip.overrides)

    def resolve_settings(self, action: str, path: Path, overrides: Mapping[str, Any] | None = None) -> Settings:
        """Return the settings of the clip `action` in the file at `path`, with `overrides` applied last."""
        values = self.model_dump(exclude_unset=True, exclude={"version", "clips"})
        for table in self.clips:
            if self.matches_pattern(table.match, action, path):
                values = _merge_settings(values, table.model_dump(exclude_unset=True, exclude={"match"}))
        return _validate_model(Settings, _merge_settings(values, overrides or {}), f"The settings of {action}")

    def matches_pattern(self, pattern: str, action: str, path: Path) -> bool:
        """Return whether a table's `pattern` matches `action` or the file at `path`.

        A pattern without a slash is compared with the file's name. One with a slash is compared with the end of the
        file's path relative to the config file, so neither the current directory nor the checkout's location counts.
        """
        if _matches_glob(action, pattern):
            return True
        pattern = pattern.replace("\\", "/").removeprefix("./")
        if "/" not in pattern:
            return _matches_glob(path.name, pattern)
        directory = self._path.parent if self._path else Path()
        for convert in (os.path.abspath, os.path.realpath):
            file, base = Path(convert(path)), Path(convert(directory))
            is_relative = file.drive == base.drive and not Path(pattern).is_absolute()
            name = Path(os.path.relpath(file, base) if is_relative else file).as_posix()
            if _matches_glob(f"/{name}", f"*/{pattern}"):
                return True
        return False


def _matches_glob(name: str, pattern: str) -> bool:
    """Match `name` case-insensitively. Brackets in `pattern` are a character class or literal ("Run [loop]*")."""
    name, pattern = name.casefold(), pattern.casefold()
    return fnmatchcase(name, pattern) or fnmatchcase(name, pattern.replace("[", "[[]"))


def load_config(path: Path | None = None, search_directory: Path | None = None) -> Config:
    """Load `path`, or the nearest motion-judge.toml in or above `search_directory` (default: current directory).

    Ancestors of the resolved directory are searched before those of a symbolic link to it.
    """
    if path is None:
        starts = [Path(convert(search_directory or Path())) for convert in (os.path.realpath, os.path.abspath)]
        candidates = (directory / CONFIG_NAME for start in starts for directory in (start, *start.parents))
        if (path := next(filter(Path.is_file, candidates), None)) is None:
            return Config()
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise JudgeError(f"{path}: cannot be read ({error.strerror}).") from error
    except ValueError as error:
        raise JudgeError(f"{path}: is not TOML in UTF-8: {error}.") from error
    config = _validate_model(Config, values, str(path))
    config._path = path.absolute()
    return config


def _validate_model(model: type[_Model], values: Mapping[str, Any], origin: str) -> _Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(str(part) for part in first_error["loc"] if not str(part).startswith(("[", "literal[")))
        cause = "there is no such setting" if first_error["type"] == "extra_forbidden" else first_error["msg"].lower()
        raise JudgeError(f"{origin}: {key}: {cause}.") from error


def _merge_settings(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge `overrides` into `base` recursively. `silence` lists are concatenated; other values are replaced."""
    merged = dict(base)
    for key, value in overrides.items():
        if isinstance(value, dict):
            value = _merge_settings(base.get(key, {}), value)
        elif key == "silence" and isinstance(value, list):
            value = [*base.get(key, ()), *value]
        merged[key] = value
    return merged
