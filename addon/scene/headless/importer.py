"""Loads a file into a dedicated Blender subprocess."""

import importlib.util
import os
from pathlib import Path

import bpy

from ..errors import SceneError


def load_file(path: Path, load_ui: bool = False) -> None:
    """Open or import `path` without running its scripts. Set `load_ui` to preserve the workspaces for saving."""
    if not os.access(path, os.R_OK):
        raise SceneError(
            "Blender has no access to this file. A Flatpak, snap or chroot Blender can access only some directories. "
            "Move the file to one of those, or set MOTION_JUDGE_BLENDER to another Blender."
        )
    suffix = path.suffix.lower()
    try:
        if suffix == ".blend":
            bpy.context.preferences.filepaths.use_scripts_auto_execute = False
            bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=load_ui, use_scripts=False)
            return
        bpy.ops.wm.read_factory_settings(use_empty=True)
        if suffix == ".fbx":
            _import_fbx(path)
        else:
            _import_usd(path)
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1].removeprefix("Error: ")
        raise SceneError(f"Blender cannot open it: {cause}") from error


def list_motion_dependencies(path: Path) -> list[str] | None:
    """Return the libraries, caches or USD layers that the loaded file references, including missing ones.

    Return None if an unresolved USD layer makes the list incomplete.
    """
    if path.suffix.lower().startswith(".usd"):
        from pxr import UsdUtils

        layers, _, unresolved = UsdUtils.ComputeAllDependencies(str(path))
        is_complete = not any(".usd" in Path(reference).suffix.lower() for reference in unresolved)
        return [layer.realPath for layer in layers if layer.realPath != str(path)] if is_complete else None
    # A library that another library links may be relative to either file.
    references = [(library.filepath, base) for library in bpy.data.libraries for base in (None, library.parent)]
    references += [(cache_file.filepath, cache_file.library) for cache_file in bpy.data.cache_files]
    return sorted({bpy.path.abspath(name, library=base) for name, base in references})


def list_dependencies(path: Path) -> list[str]:
    """Return every file that the loaded file references, including images and sounds."""
    if path.suffix.lower().startswith(".usd"):
        from pxr import UsdUtils

        layers, assets, _ = UsdUtils.ComputeAllDependencies(str(path))
        return sorted({*(layer.realPath for layer in layers), *assets} - {str(path)})
    return sorted({*bpy.utils.blend_paths(absolute=True), *(list_motion_dependencies(path) or ())})


def _import_fbx(path: Path) -> None:
    try:
        bpy.ops.import_scene.fbx(filepath=str(path), use_image_search=False)
    except RuntimeError:
        if "fbx_import" not in dir(bpy.ops.wm):
            raise
        bpy.ops.wm.read_factory_settings(use_empty=True)
        bpy.ops.wm.fbx_import(filepath=str(path))  # from 4.5 on; it also reads ASCII and older files
    # The importer connects a bone that starts at its parent's tail, and Blender ignores such a bone's location keys.
    for armature in [scene_object for scene_object in bpy.context.scene.objects if scene_object.type == "ARMATURE"]:
        armature.hide_viewport = False
        bpy.context.view_layer.objects.active = armature
        bpy.ops.object.mode_set(mode="EDIT")
        for bone in armature.data.edit_bones:
            bone.use_connect = False
        bpy.ops.object.mode_set(mode="OBJECT")


def _import_usd(path: Path) -> None:
    if hasattr(bpy.utils, "expose_bundled_modules"):
        bpy.utils.expose_bundled_modules()
    if not bpy.app.build_options.usd or not importlib.util.find_spec("pxr"):
        raise SceneError("This Blender lacks USD. Use one from blender.org, or the bpy module of 4.5 or later.")
    from pxr import Usd

    bpy.ops.wm.usd_import(filepath=str(path), import_materials=False)
    fps = Usd.Stage.Open(str(path)).GetTimeCodesPerSecond()  # the importer makes each time code a frame
    bpy.context.scene.render.fps = round(fps)
    bpy.context.scene.render.fps_base = round(fps) / fps
