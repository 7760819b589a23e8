"""Serves requests from the CLI in a background Blender process."""
