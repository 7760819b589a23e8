"""Commands replace an existing file only with --overwrite, and never replace an input."""

import os
import shutil
from pathlib import Path

import pytest

from motion_judge.cli import main
from testkit.gltf_files import clip_to_gltf
from tests.support.edits import make_walk

COMMANDS = {
    "fix": "fix clips/slide.bvh -o out.bvh",
    "demo": "demo --bvh out.bvh",
    "export": "export clips -o out.npz",
    "transfer": "style transfer clips/sound.bvh --style clips/sound.bvh -o out.bvh",
    "generate": "style generate --style clips/sound.bvh --seconds 2 -o out.bvh",
    "statistics": "fmd clips --save-reference out.fmd",
    "json": "score clips/sound.bvh --json package.json",
    "csv": "score clips/sound.bvh --csv shots.csv",
    "html": "score clips/sound.bvh --html index.html",
}


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_existing_output_is_replaced_only_with_overwrite(command, capsys):
    (output := Path(command.split()[-1])).write_text("the user's work")
    assert main(command.split()) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert output.read_text() == "the user's work"
    assert main([*command.split(), "--overwrite"]) in (0, 1)
    assert output.read_bytes() != b"the user's work"


@pytest.mark.parametrize(
    "command",
    [
        "score clips/sound.bvh --json a.json --csv a.csv --junit a.xml --html a.html",
        "fix clips/sound.bvh -o out.bvh --json a.json",
        "fmd clips clips --json a.json --csv a.csv --html a.html",
        "style map clips --json a.json --html a.html",
    ],
)
def test_report_replaces_an_earlier_report_or_an_empty_file(command):
    Path("a.json").touch()
    for _ in range(2):
        Path("out.bvh").unlink(missing_ok=True)
        assert main(command.split()) == 0


@pytest.mark.parametrize("create_link", [os.link, os.symlink])
def test_link_to_another_input_is_refused_even_with_overwrite(create_link, walk_contents, capsys):
    Path("out").mkdir()
    create_link(Path("clips/sound.bvh").absolute(), "out/slide.bvh")
    assert main(["fix", "clips", "-o", "out", "--overwrite"]) == 2
    assert "one of the inputs" in capsys.readouterr().err
    assert Path("clips/sound.bvh").read_bytes() == walk_contents[0]


def test_fixing_a_directory_writes_nothing_into_another_library(walk_contents):
    shutil.copytree("clips", "other")
    Path("other/slide.bvh").unlink()
    assert main(["fix", "clips", "-o", "other"]) == 2
    assert list(Path("other").iterdir()) == [Path("other/sound.bvh")]


@pytest.mark.parametrize("name", ["keys.dat", "skin.png"])
def test_dependency_of_an_input_is_refused_even_with_overwrite(name, capsys):
    gltf = clip_to_gltf(make_walk(2))
    gltf.json["images"] = [{"uri": "skin.png"}]
    gltf.save_file(Path("walk.gltf"), uri="keys.dat")
    Path(name).write_bytes(gltf.data)
    assert main(["export", "walk.gltf", "-o", name, "--overwrite"]) == 2
    assert "depends on" in capsys.readouterr().err
    assert Path(name).read_bytes() == gltf.data
