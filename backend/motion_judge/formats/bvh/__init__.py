"""Biovision Hierarchy files."""

from motion_judge.formats.bvh.reader import read_bvh
from motion_judge.formats.bvh.writer import write_bvh

__all__ = ["read_bvh", "write_bvh"]
