"""Reads a motion file into clips with the reader for its suffix."""

from pathlib import Path

from motion_judge.common.errors import JudgeError, SetupError
from motion_judge.formats.blender.process import INSTALL_HINT, find_blender
from motion_judge.formats.blender.scene_file import list_blender_dependencies, read_with_blender
from motion_judge.formats.bvh import read_bvh
from motion_judge.formats.fbx.header import read_header
from motion_judge.formats.fbx.reader import read_fbx
from motion_judge.formats.gltf import read_gltf
from motion_judge.formats.gltf.document import GltfFile
from motion_judge.formats.npz import ARRAY_SUFFIXES, read_arrays
from motion_judge.formats.read_context import ReadContext
from motion_judge.formats.selection import SELECT_ALL, Selection
from motion_judge.formats.validation import check_clip, check_file
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import trim_clip

BLENDER_SUFFIXES = (".blend", ".usd", ".usda", ".usdc", ".usdz")
GLTF_SUFFIXES = (".gltf", ".glb", ".vrma")
SUFFIXES = (".bvh", *GLTF_SUFFIXES, *ARRAY_SUFFIXES, ".fbx", *BLENDER_SUFFIXES)


def read_clips(path: Path, selection: Selection = SELECT_ALL, context: ReadContext | None = None) -> list[Clip]:
    """Return one validated clip per selected action of each selected armature. Raise JudgeError if none matches."""
    path, context = Path(path), context or ReadContext()
    try:
        check_file(path)
        clips = _read_by_suffix(path, selection, context)
    except OSError as error:
        raise JudgeError(f"{path}: cannot be read: {error.strerror or error}.") from error
    valid_clips = []
    for clip in clips:
        with context.capture_errors(clip.armature, clip.action):
            trimmed_clip = trim_clip(clip, *selection.frames) if selection.frames else clip
            check_clip(trimmed_clip)
            valid_clips.append(trimmed_clip)
    return valid_clips


def list_dependencies(path: Path) -> list[Path]:
    """Return the other files that the file at `path` refers to: buffers, images, libraries and layers.

    A file that cannot be opened has none.
    """
    suffix = path.suffix.lower()
    try:
        check_file(path)
        if suffix in GLTF_SUFFIXES:
            return GltfFile(path).list_dependencies()
        if suffix in BLENDER_SUFFIXES:
            return list_blender_dependencies(path)
    except SetupError:
        raise
    except (JudgeError, OSError):
        pass
    return []


def is_read_by_blender(path: Path) -> bool:
    """Return whether reading the file at `path` starts Blender."""
    suffix = path.suffix.lower()
    try:
        return suffix in BLENDER_SUFFIXES or (suffix == ".fbx" and path.is_file() and read_header(path).is_legacy)
    except (JudgeError, OSError):
        return False


def _read_any_fbx_version(path: Path, selection: Selection, context: ReadContext) -> list[Clip]:
    header = read_header(path)
    if not header.is_legacy:
        return read_fbx(path, selection, context)
    if find_blender() is None:
        raise SetupError(
            f"{path}: this is FBX {header.version / 1000:.1f}, which only Blender 4.5 or later can read. "
            f"Export it as FBX 2011 or later, or add a Blender. {INSTALL_HINT}"
        )
    return read_with_blender(path, selection, context)


def _read_by_suffix(path: Path, selection: Selection, context: ReadContext) -> list[Clip]:
    suffix = path.suffix.lower()
    if suffix in BLENDER_SUFFIXES:
        return read_with_blender(path, selection, context)
    if suffix == ".fbx":
        return _read_any_fbx_version(path, selection, context)
    if suffix == ".bvh":
        selection.select_armatures([path.stem], str(path))
        selection.select_actions([path.stem], str(path))
        return [read_bvh(path)]
    if suffix in GLTF_SUFFIXES:
        return read_gltf(path, selection, context)
    if suffix in ARRAY_SUFFIXES:
        return read_arrays(path, selection, context)
    raise JudgeError(f"{path}: this is not a motion file. The supported suffixes are {', '.join(SUFFIXES)}.")
