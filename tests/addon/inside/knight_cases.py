"""Imports a 30 Hz glTF into scenes of three frame rates, for tests/formats/test_blender.py."""

import os

import bpy

from .file_cases import save_blend_file


def set_up():
    pass


def case_import():
    for fps in (24, 30, 60):
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.context.scene.render.fps = fps
        bpy.ops.import_scene.gltf(filepath=os.environ["KNIGHT"])
        save_blend_file(f"knight{fps}.blend")
