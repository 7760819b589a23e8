"""Samples motion from a Blender scene and writes corrections as keyframes.

This package has no UI and imports nothing from the rest of the add-on, because the CLI runs it standalone in a Blender
subprocess.
"""
