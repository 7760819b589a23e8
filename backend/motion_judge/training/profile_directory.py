"""Lists the files of a profile directory, and replaces a profile without losing data."""

import shutil
from pathlib import Path
from typing import get_args

from motion_judge.common.errors import JudgeError
from motion_judge.fmd.embedder import get_reference_path
from motion_judge.fmd.encoder import ENCODER_MANIFEST, EncoderName
from motion_judge.fmd.features import BODY_TIERS
from motion_judge.profiles.manifest import MANIFEST_NAME, ModelName, load_profile

_NETWORK_STEMS = [
    *map(Path, get_args(ModelName)),
    *(Path(ENCODER_MANIFEST).with_name(name) for name in get_args(EncoderName)),
]
_NETWORK_FILES = [stem.with_suffix(suffix) for stem in _NETWORK_STEMS for suffix in (".onnx", ".safetensors")]
_PROFILE_FILES = {
    Path(MANIFEST_NAME),
    Path(ENCODER_MANIFEST),
    *_NETWORK_FILES,
    *(get_reference_path(Path(), tier) for tier in BODY_TIERS),
}
_IGNORED_FILE_NAMES = (".DS_Store", "Thumbs.db", "desktop.ini")


def copy_networks(source: Path, staging_directory: Path) -> None:
    """Copy the network files of the profile `source`, without their permissions, which may be read-only."""
    for name in (*_NETWORK_FILES, Path(ENCODER_MANIFEST)):
        (staging_directory / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(source / name, staging_directory / name)


def check_output_directory(directory: Path, overwrite: bool) -> None:
    """Raise `JudgeError` unless `directory` is absent, empty, or holds only a profile and `overwrite` is set."""
    if directory == load_profile("humanoid")[0].resolve():
        raise JudgeError(f"{directory} is the built-in profile. Give a new directory after -o.")
    is_profile = (directory / MANIFEST_NAME).is_file() and any((directory / name).is_file() for name in _NETWORK_FILES)
    if directory.exists() and not is_profile and (not directory.is_dir() or any(directory.iterdir())):
        raise JudgeError(f"{directory} exists and is not a profile. Give a new directory after -o.")
    if is_profile and not overwrite:
        raise JudgeError(
            f"{directory}: the profile exists already. Give a new directory, or pass --overwrite to replace it."
        )
    for path in directory.rglob("*"):
        if (
            not path.is_dir()
            and path.relative_to(directory) not in _PROFILE_FILES
            and path.name not in _IGNORED_FILE_NAMES
        ):
            raise JudgeError(f"{path} is not a profile file and would be deleted. Move it, or give a new directory.")


def install_profile(staging_directory: Path, directory: Path, overwrite: bool) -> None:
    """Rename `staging_directory` to `directory`. An existing profile is moved aside, and restored on failure."""
    check_output_directory(directory, overwrite)
    backup_directory = staging_directory.with_name("earlier-profile")
    try:
        if directory.exists():
            shutil.rmtree(backup_directory, ignore_errors=True)
            directory.rename(backup_directory)
        staging_directory.rename(directory)
    finally:
        if backup_directory.exists() and not directory.exists():
            backup_directory.rename(directory)
