"""Tests of the memory-mapped arrays that hold long takes."""

import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.editing import paging
from motion_judge.schema.config import Config
from tests.support.edits import make_walk


@pytest.fixture(autouse=True)
def map_small_arrays(monkeypatch):
    monkeypatch.setattr(paging, "MIN_MAPPED_BYTES", 2**10)
    monkeypatch.setattr(paging, "MIN_FREE_DISK_BYTES", 0)


def get_resident_megabytes():
    return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_released_array_leaves_the_resident_set_and_keeps_its_values():
    array = paging.allocate_array((2**23,), np.float64)  # 64 MiB
    array[:] = 7
    resident_megabytes = get_resident_megabytes()
    paging.release_pages()
    assert resident_megabytes - get_resident_megabytes() > 60
    assert (array == 7).all()


def test_pages_are_released_while_a_block_runs(monkeypatch):
    array, is_released = paging.allocate_array((2**12,), np.float32), threading.Event()
    monkeypatch.setattr(paging, "release_pages", is_released.set)
    with paging.release_pages_periodically():
        assert paging.is_mapped(array) and is_released.wait(timeout=30)


def test_page_out_reaches_nested_arrays_and_leaves_no_file(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (analysis,) = analyze_clips([make_walk(2)], Config())
    canonical = analysis.joint_motion.canonical
    expected = canonical.positions.copy()
    paging.page_out(analysis)
    assert paging.is_mapped(analysis.clip.rotations) and paging.is_mapped(canonical.positions)
    assert np.array_equal(canonical.positions, expected) and not list(tmp_path.iterdir())


def test_array_stays_in_memory_if_the_disk_is_full(monkeypatch):
    monkeypatch.setattr(paging, "MIN_FREE_DISK_BYTES", 2**62)
    assert not paging.is_mapped(paging.allocate_array((2**12,), np.float32))


def test_array_stays_in_memory_without_a_temporary_directory(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert not paging.is_mapped(paging.allocate_array((2**12,), np.float32))
