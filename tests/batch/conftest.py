import json
from pathlib import Path

import pytest

from motion_judge.cli import main
from motion_judge.formats.bvh import write_bvh
from motion_judge.motion.procedural_walk import create_demo_clip


@pytest.fixture(scope="session")
def walk_contents(tmp_path_factory):
    """Return the BVH bytes of a clean walk and of a walk with foot skate."""
    path, contents = tmp_path_factory.mktemp("walks") / "walk.bvh", []
    for slide in (False, True):
        write_bvh(create_demo_clip(4, slide=slide), path)
        contents.append(path.read_bytes())
    return contents


@pytest.fixture(autouse=True)
def clip_directory(tmp_path, monkeypatch, walk_contents):
    """Change to a working directory with a non-ASCII name that holds clips/sound.bvh and clips/slide.bvh."""
    (directory := tmp_path / "歩き ü" / "clips").mkdir(parents=True)
    monkeypatch.chdir(directory.parent)
    for name, content in zip(("sound", "slide"), walk_contents, strict=True):
        Path(f"clips/{name}.bvh").write_bytes(content)
    return directory


@pytest.fixture
def run_cli(capsys):
    """Return a function that runs a command line and returns its exit code and JSON report."""

    def run_cli(*arguments):
        exit_code = main([*map(str, arguments), "--json", "-"])
        stdout, run_cli.stderr = capsys.readouterr()
        return exit_code, json.loads(stdout or "null")

    return run_cli
