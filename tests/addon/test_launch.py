"""addon/launch.py outside Blender, with mocks for the behaviour of Windows and macOS."""

import importlib.util
import os
import re
import stat
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from testkit.blender_runtimes import REPOSITORY_ROOT


def write_wheel(directory, name, version):
    directory.mkdir(parents=True)
    with zipfile.ZipFile(directory / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", "")
        wheel.writestr(
            f"{name}-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")


@pytest.fixture
def launch(tmp_path):
    """A new instance of the module, with one bundled wheel. Importing the addon package would require bpy."""
    spec = importlib.util.spec_from_file_location("launch", REPOSITORY_ROOT / "addon" / "launch.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.WHEEL_DIRECTORY, module.RENAME_RETRY_INTERVAL_S = tmp_path / "wheels", 0
    write_wheel(module.WHEEL_DIRECTORY / module.PYTHON_TAG, "library", "1.0")
    return module


@pytest.fixture
def backend_directory(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def deny_renames(monkeypatch, denial_count):
    rename, attempts = Path.rename, []

    def rename_unless_denied(source, target):
        attempts.append(source)
        if len(attempts) <= denial_count:
            raise PermissionError(13, "Access is denied")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_unless_denied)


def test_unpack_retries_a_denied_rename(launch, backend_directory, monkeypatch):
    deny_renames(monkeypatch, denial_count=3)
    assert (launch.unpack_wheels(backend_directory) / "library" / "__init__.py").is_file()


def test_unpack_reports_a_rename_that_is_denied_until_the_timeout(launch, backend_directory, monkeypatch, capsys):
    deny_renames(monkeypatch, denial_count=sys.maxsize)
    launch.RENAME_TIMEOUT_S = 0.01
    with pytest.raises(SystemExit, match="2"):
        launch.unpack_wheels(backend_directory)
    assert "Access is denied" in capsys.readouterr().err
    assert not list(backend_directory.iterdir())


def test_unpack_uses_the_directory_of_a_concurrent_process(launch, backend_directory, monkeypatch):
    rename = Path.rename

    def rename_after_other_process(source, target):
        (target / "from_other_process").mkdir(parents=True)
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_after_other_process)
    target = launch.unpack_wheels(backend_directory)
    assert list(backend_directory.iterdir()) == [target] and (target / "from_other_process").is_dir()


def test_unpack_creates_no_owner_only_directory(launch, backend_directory, monkeypatch):
    """On Windows, mode 0o700 sets an owner-only ACL that the files inside inherit, and keep after a rename."""
    mkdir, modes = os.mkdir, []

    def record_mkdir(path, mode=0o777):
        modes.append(mode)
        mkdir(path, mode)

    monkeypatch.setattr(os, "mkdir", record_mkdir)
    launch.unpack_wheels(backend_directory)
    assert modes and stat.S_IRWXU not in modes


@pytest.mark.parametrize(("darwin_release", "is_supported"), [("21.6.0", False), ("22.4.0", False), ("22.5.0", True)])
def test_unpack_requires_the_minimum_macos_version(
    launch, backend_directory, monkeypatch, capsys, darwin_release, is_supported
):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setattr("platform.release", lambda: darwin_release)
    if is_supported:
        assert launch.unpack_wheels(backend_directory).is_dir()
    else:
        with pytest.raises(SystemExit, match="2"):
            launch.unpack_wheels(backend_directory)
        assert "requires macOS 13.4" in capsys.readouterr().err


@pytest.mark.parametrize(("system", "uses_cuda_index"), [("win32", True), ("linux", False), ("darwin", False)])
def test_torch_is_downloaded_from_a_cuda_index_on_windows_only(
    launch, backend_directory, monkeypatch, system, uses_cuda_index
):
    """PyPI's Windows wheel has no GPU support. The index's CUDA version is not compared with PyPI's, which changes."""
    mock_sys = SimpleNamespace(platform=system, argv=[])
    monkeypatch.setattr(launch, "sys", mock_sys)
    monkeypatch.setattr(launch, "runpy", Mock())
    monkeypatch.setattr(launch, "remove_directory", Mock())
    launch._download_torch(backend_directory / "torch")
    index_options = [option for option in mock_sys.argv if option.startswith("--index-url=")]
    assert index_options == ([f"--index-url={launch.WINDOWS_TORCH_INDEX}"] if uses_cuda_index else [])
    assert re.fullmatch(r"https://download\.pytorch\.org/whl/cu\d+", launch.WINDOWS_TORCH_INDEX)
