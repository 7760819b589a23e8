"""Utilities that do not depend on motion data."""
