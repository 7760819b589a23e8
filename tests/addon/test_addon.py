import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from functools import cache
from importlib import metadata

import pytest

from motion_judge.fixes.request import FIXES
from motion_judge.profiles.manifest import load_profile
from motion_judge.rig.roles import ROLES
from testkit import build_extension
from testkit.blender_runtimes import BPY_MODULE_PARAMS, REPOSITORY_ROOT, needs_bpy
from tests.support.blender_cases import CaseResults, list_case_names

MODULES = (
    "addon_cases",
    "display_cases",
    "live_cases",
    "operator_cases",
    "editing_cases",
    "style_cases",
    "macos_cases",
)


@pytest.fixture(scope="module", params=BPY_MODULE_PARAMS)
def run_module(request, extension, walk, tmp_path_factory):
    """A function that runs a module of cases once. The modules share one installation."""
    variables = {
        "BLENDER_USER_RESOURCES": tmp_path_factory.mktemp("profile"),
        "ZIP": extension,
        "WALK": walk,
        "TORCH_PYTHON": sys.executable,
        "TORCH_LIBRARIES": os.environ.get("MOTION_JUDGE_TEST_TORCH", sysconfig.get_path("purelib")),
        "TORCH_VERSION": metadata.version("torch"),
        "PROFILE": load_profile("humanoid")[0],
        "ROLES": " ".join(sorted(ROLES)),
        "FIXES": ",".join(map("=".join, FIXES.items())),
    }
    return cache(lambda module: CaseResults(request.param, module, tmp_path_factory.mktemp(module), **variables))


@pytest.mark.parametrize(("module", "case"), [(module, case) for module in MODULES for case in list_case_names(module)])
def test_addon(run_module, module, case):
    run_module(module).assert_passed(case)


@pytest.mark.parametrize("module", MODULES)
def test_no_case_prints_a_traceback(run_module, module):
    assert "Traceback" not in run_module(module).output


@needs_bpy
def test_manifest_declares_no_wheels_and_zip_has_no_torch(extension):
    with zipfile.ZipFile(extension) as archive:
        names = archive.namelist()
        manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
    assert "wheels" not in manifest
    assert all(any(name.startswith(f"wheels/{tag}/onnxruntime") for name in names) for tag in ("cp311", "cp313"))
    assert not [name for name in names if name.startswith("wheels/") and "torch" in name]


@needs_bpy
def test_windows_arm64_zip_has_onnxruntime_and_msvc_runtime_for_both_pythons(tmp_path):
    with zipfile.ZipFile(build_extension.build_zip("windows-arm64", tmp_path)) as archive:
        wheel_paths = [name for name in archive.namelist() if name.endswith("-win_arm64.whl")]
    expected = {f"wheels/{tag}/{name}" for tag in ("cp311", "cp313") for name in ("onnxruntime", "msvc_runtime")}
    assert expected <= {path.split("-")[0] for path in wheel_paths}


@needs_bpy
def test_launcher_reports_missing_libraries_for_an_unbundled_python(extension, tmp_path):
    shutil.unpack_archive(extension, tmp_path, "zip")
    shutil.rmtree(tmp_path / f"wheels/cp3{sys.version_info.minor}", ignore_errors=True)
    command = tmp_path / "launch.py", tmp_path, "cli", "demo"
    isolated_process = subprocess.run([sys.executable, "-S", *command], capture_output=True, text=True)
    assert (
        isolated_process.returncode == 2
        and "lacks jinja2, onnxruntime" in isolated_process.stderr
        and "pip install" in isolated_process.stderr
    )
    assert "foot_skate" in subprocess.run([sys.executable, *command], capture_output=True, text=True).stdout


def test_manifest_and_package_have_the_same_version():
    manifest, project = (
        tomllib.loads((REPOSITORY_ROOT / name).read_text()) for name in ("blender_manifest.toml", "pyproject.toml")
    )
    assert manifest["version"] == project["project"]["version"]
