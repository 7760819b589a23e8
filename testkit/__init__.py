"""Fixtures and drivers shared by tests and scripts. This module has no imports, because Blender also loads it."""
