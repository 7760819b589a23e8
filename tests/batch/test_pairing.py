"""`compare` on directories and on files with several actions."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import motion_judge
from motion_judge.batch.name_matching import pair_by_name, read_pairs
from motion_judge.motion.procedural_walk import create_demo_clip
from testkit.gltf_files import clip_to_gltf


def list_pairs(report):
    """Return each target's "file>action", with that of its source or else the start of its error."""
    return [
        (
            f"{clip['source']}>{clip['action']}",
            "{source}>{action}".format(**clip["comparison"])
            if clip["comparison"]
            else clip["error"].split(": ")[1][:16],
        )
        for clip in report["clips"]
    ]


def write_pack(path, *names):
    clip = create_demo_clip(4, slide=False)
    gltf = clip_to_gltf(clip, names[0])
    gltf.json["animations"] += [gltf.json["animations"][0] | {"name": name} for name in names[1:]]
    Path(path).parent.mkdir(exist_ok=True)
    gltf.save_file(Path(path))


@pytest.mark.parametrize(
    ("sources", "targets", "pairs"),
    [
        ("walk run", "Run WALK", "walk=WALK run=Run"),
        ("walk walk_fast", "WalkFast_retargeted Armature|walk", "walk=Armature|walk walk_fast=WalkFast_retargeted"),
        (
            "walk walk_fast run",
            "hero_walk_fast hero_walk hero_run",
            "walk=hero_walk walk_fast=hero_walk_fast run=hero_run",
        ),
        ("cmu_walk cmu_run", "walk run", "cmu_walk=walk cmu_run=run"),
        ("walk run", "walk_fast run", "run=run"),
        ("1_11 11_1", "11-1 1-11", "1_11=1-11 11_1=11-1"),
        ("01_11", "011_1", ""),
        ("café", "cafe\u0301", "café=cafe\u0301"),
    ],
)
def test_name_matching_ignores_case_and_affixes_and_rejects_ambiguity(sources, targets, pairs):
    sources, targets = sources.split(), targets.split()
    index_pairs = pair_by_name(*({index: [name] for index, name in enumerate(side)} for side in (sources, targets)))
    assert [f"{sources[source]}={targets[target]}" for source, target in index_pairs] == pairs.split()


def test_directories_pair_across_formats_and_report_fmd(run_cli, walk_contents):
    write_pack("out/Sound.glb", "mixamo.com")
    Path("out/slide.bvh").write_bytes(walk_contents[1])
    Path("out/extra.bvh").write_bytes(walk_contents[1])
    exit_code, report = run_cli("compare", "clips", "out")
    assert exit_code == 0
    assert list_pairs(report) == [
        ("out/slide.bvh>slide", "clips/slide.bvh>slide"),
        ("out/Sound.glb>mixamo.com", "clips/sound.bvh>sound"),
    ]
    assert report["fmd"]["fmd"] == pytest.approx(0, abs=0.01)
    assert report["notes"] == ["out/extra.bvh has no source, and was not judged."]
    assert motion_judge.compare_files("clips", "out", cache=False).model_dump(mode="json") == report
    assert run_cli("compare", "clips", "out") == (exit_code, report)


def test_unmatched_source_fails_and_is_not_paired_with_unrelated_target(run_cli, walk_contents):
    shutil.copytree("clips", "clips/out")
    Path("clips/out/slide.bvh").rename("clips/out/jump.bvh")
    exit_code, report = run_cli("compare", "clips", "clips/out")
    assert exit_code == 2
    assert list_pairs(report) == [
        ("clips/slide.bvh>slide", "it has no target"),
        ("clips/out/sound.bvh>sound", "clips/sound.bvh>sound"),
    ]


def test_two_files_are_compared_regardless_of_names(run_cli):
    exit_code, report = run_cli("compare", "clips/sound.bvh", "clips/slide.bvh")
    assert (exit_code, report["clips"][0]["findings"][0]["check"], report["notes"]) == (1, "foot_skate", [])


def test_packs_pair_by_action_with_packs_and_directories(run_cli):
    write_pack("a.glb", "Sound", "Idle")
    write_pack("b.glb", "slide", "sound_retarget")
    exit_code, report = run_cli("compare", "a.glb", "b.glb")
    assert (exit_code, list_pairs(report)) == (
        2,
        [("b.glb>sound_retarget", "a.glb>Sound"), ("a.glb>Idle", "it has no target")],
    )
    assert run_cli("compare", "a.glb", "b.glb", "--action", "Sound")[0] == 0
    assert run_cli("compare", "clips/sound.bvh", "a.glb", "--action", "Idle")[0] == 0
    assert list_pairs(run_cli("compare", "clips", "b.glb")[1]) == [
        ("b.glb>slide", "clips/slide.bvh>slide"),
        ("b.glb>sound_retarget", "clips/sound.bvh>sound"),
    ]


def test_two_armatures_in_one_file_are_compared(run_cli):
    source, target = create_demo_clip(4, slide=False), create_demo_clip(4)
    gltf = clip_to_gltf(source, "Mocap take")
    nodes, times = gltf.json["nodes"], np.arange(len(target)) / target.fps
    node_count = len(nodes)
    nodes += [node | {"children": [child + node_count for child in node["children"]]} for node in nodes]
    nodes[-1]["name"] = "Hero"
    gltf.json["skins"].append({"joints": list(range(node_count, 2 * node_count - 1))})
    rotation_channels = [
        (node_count + bone, "rotation", times, target.rotations[:, bone, [1, 2, 3, 0]])
        for bone in range(node_count - 1)
    ]
    gltf.add_animation(
        "Walk", *rotation_channels, (node_count, "translation", times, target.positions[:, 0])
    ).save_file(Path("both.glb"))
    exit_code, report = run_cli("compare", "both.glb", "--source-armature", "Armature")
    assert (exit_code, list_pairs(report)) == (1, [("both.glb>Walk", "both.glb>Mocap take")])
    assert (
        run_cli("compare", "both.glb", "both.glb", "--source-armature", "Armature", "--armature", "Hero")[1] == report
    )
    exit_code, report = run_cli("compare", "both.glb", "--source-armature", "Nobody")
    assert exit_code == 2
    assert "It has: Armature, Hero" in report["clips"][0]["error"]


def test_pairs_file_overrides_name_matching(run_cli, walk_contents):
    write_pack("out/hero.glb", "Marche", "slide")
    Path("out/b.bvh").write_bytes(walk_contents[1])
    Path("clips/spare.bvh").write_bytes(walk_contents[1])
    Path("pairs.csv").write_text("sound,hero.glb > Marche\nslide.bvh,b\nspare,-\ngone,b\n")
    exit_code, report = run_cli("compare", "clips", "out", "--pairs", "pairs.csv")
    assert exit_code == 0
    assert list_pairs(report) == [
        ("out/b.bvh>b", "clips/slide.bvh>slide"),
        ("out/hero.glb>Marche", "clips/sound.bvh>sound"),
    ]
    assert "'gone' is not among the sources" in report["notes"][-1]
    Path("pairs.csv").write_text("sound,hero.glb > Marsh\nslide.bvh,b\nspare,-\n")
    assert run_cli("compare", "clips", "out", "--pairs", "pairs.csv")[0] == 2


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('source,target\n"é, fast",b\n', "utf-8"),
        ("\r\nSource;Target;Note\r\né, fast; b ;x\r\n;;\r\n", "utf-8-sig"),
        ("target\tsource\r\nb\té, fast", "utf-16"),
        ('sep=;\r"é, fast";"b"\r', "utf-8"),
    ],
)
def test_pairs_file_encoding_and_delimiter_are_detected(text, encoding):
    Path("pairs.csv").write_bytes(text.encode(encoding))
    assert read_pairs(Path("pairs.csv")) == [("é, fast", "b")]


@pytest.mark.parametrize(("content", "cause"), [(b"a,b\nc,\n", "line 2 needs"), (b"caf\xe9,b", "not CSV in UTF-8")])
def test_invalid_pairs_file_is_rejected_with_cause(content, cause):
    Path("pairs.csv").write_bytes(content)
    with pytest.raises(motion_judge.JudgeError, match=cause):
        read_pairs(Path("pairs.csv"))
