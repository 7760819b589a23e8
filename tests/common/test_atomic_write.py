import os
import sys
from pathlib import Path

import pytest

from motion_judge.common.atomic_write import write_atomically


def test_interrupted_write_keeps_original_and_removes_temporary_file(tmp_path):
    (path := tmp_path / "report.json").write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_only_expired_temporary_files_are_removed(tmp_path):
    abandoned_path, recent_path = (tmp_path / f".motion-judge-draft-{name}" for name in ("old", "fresh"))
    for path in (abandoned_path, recent_path):
        path.touch()
    os.utime(abandoned_path, (0, 0))
    with write_atomically(tmp_path / "report.json") as temporary_path:
        temporary_path.write_text("new")
    assert (abandoned_path.exists(), recent_path.exists()) == (False, True)


def test_symlink_is_followed_and_missing_directory_is_created(tmp_path):
    (link := tmp_path / "latest.json").symlink_to(tmp_path / "new" / "report.json")
    with write_atomically(link) as temporary_path:
        temporary_path.write_text("new")
    assert link.is_symlink()
    assert (tmp_path / "new" / "report.json").read_text() == "new"


def test_temporary_file_is_created_in_the_output_directory(tmp_path):
    """On Windows, a file that is renamed out of a private directory keeps an owner-only ACL."""
    with write_atomically(tmp_path / "walk.bvh") as temporary_path:
        temporary_path.write_text("motion")
    assert (temporary_path.parent, temporary_path.suffix) == (tmp_path, ".bvh")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no /dev/fd")
def test_file_descriptor_output_is_appended(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file, write_atomically(Path(f"/dev/fd/{file.fileno()}")) as temporary_path:
        temporary_path.write_text("report")
    assert log.read_text() == "earlier\nreport"
