"""Measures the mesh checks against an exact test on the mesh that Blender evaluates."""
