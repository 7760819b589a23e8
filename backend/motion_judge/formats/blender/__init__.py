"""Formats that are read through a Blender process."""
