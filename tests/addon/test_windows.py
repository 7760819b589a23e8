"""The Windows zip under Wine. MOTION_JUDGE_TEST_WINE is a directory that .ci/install-wine has created."""

import os
import shutil
from pathlib import Path, PureWindowsPath

import pytest

from testkit import build_extension
from testkit.blender_runtimes import WineBlender
from tests.support.blender_cases import CASE_DIRECTORY, CaseResults, list_case_names

WINE_DIRECTORY = os.environ.get("MOTION_JUDGE_TEST_WINE")
# Blender's default user directory for a user name of 40 characters.
PROFILE_PATH_LENGTH = len(rf"C:\Users\{'u' * 40}\AppData\Roaming\Blender Foundation\Blender\4.5")

pytestmark = pytest.mark.skipif(
    not WINE_DIRECTORY, reason="needs Wine: run .ci/install-wine, and set MOTION_JUDGE_TEST_WINE"
)


def to_windows_path(path):
    return str(PureWindowsPath("Z:/", path))


@pytest.fixture(scope="module")
def outcomes(walk, tmp_path_factory):
    wine_directory = Path(WINE_DIRECTORY).resolve()
    shutil.copy(CASE_DIRECTORY / "max_path.py", wine_directory / "python/Lib/site-packages/sitecustomize.py")
    directory = tmp_path_factory.mktemp("windows")
    profile_directory = directory / "профиль 1".ljust(PROFILE_PATH_LENGTH - len(to_windows_path(directory)) - 1, "u")
    profile_directory.mkdir()
    return CaseResults(
        WineBlender(str(wine_directory / "blender/python.exe"), is_module=True),
        "windows_cases",
        directory,
        WINEPREFIX=wine_directory / "prefix",
        WINEDEBUG="-all",
        # Use the Python's own ucrtbase.dll, and never Wine's implementation of the Visual C++ runtime.
        WINEDLLOVERRIDES="ucrtbase=n,b;msvcp140,msvcp140_1,vcruntime140,vcruntime140_1=n",
        LC_ALL="C.UTF-8",
        BLENDER_USER_RESOURCES=to_windows_path(profile_directory),
        BUNDLED_PYTHON=to_windows_path(wine_directory / "python/python.exe"),
        MOTION_JUDGE_CACHE=to_windows_path(directory / "cache"),
        ZIP=to_windows_path(build_extension.build_zip("windows-x64", directory)),
        WALK=to_windows_path(walk),
    )


@pytest.mark.parametrize("case", list_case_names("windows_cases"))
def test_windows(outcomes, case):
    outcomes.assert_passed(case)
