"""Installs the wheel and a git URL into empty environments. pip resolves dependencies from its default index."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_scores_clip_outside_checkout(origin, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run_command(*command, expected_exit_code=0):
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert process.returncode == expected_exit_code, process.stdout + process.stderr
        return process.stdout

    if origin == "wheel":
        run_command(*PIP, "wheel", "--no-deps", ROOT)
        [requirement] = tmp_path.glob("motion_judge-*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    venv.create(tmp_path / "clean", symlinks=os.name != "nt")
    scripts_directory = tmp_path / "clean" / ("Scripts" if os.name == "nt" else "bin")
    run_command(*PIP, "--python", tmp_path / "clean", "install", "--no-compile", requirement)

    run_command(scripts_directory / "motion-judge", "demo", "--bvh", "walk.bvh")
    report = run_command(
        scripts_directory / "motion-judge",
        "score",
        "walk.bvh",
        "--json",
        "-",
        "--html",
        "walk.html",
        expected_exit_code=1,
    )
    [clip] = json.loads(report)["clips"]
    assert (clip["findings"][0]["check"], clip["fmd"]["fmd"] > 0) == ("foot_skate", True)
    assert "drawSkeleton" in (tmp_path / "walk.html").read_text(encoding="utf-8")
    site_packages = next((tmp_path / "clean").rglob("site-packages"))
    assert (site_packages / "motion_judge/blender_side/scene/headless/request_handler.py").is_file()
    assert not (site_packages / "torch").exists()
