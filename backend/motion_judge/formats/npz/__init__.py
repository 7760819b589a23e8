"""Reads and rewrites the output of motion generators: arrays in NumPy files, pickles, torch archives or memory."""

from motion_judge.formats.npz.files import ARRAY_SUFFIXES
from motion_judge.formats.npz.reader import read_arrays

__all__ = ["ARRAY_SUFFIXES", "read_arrays"]
