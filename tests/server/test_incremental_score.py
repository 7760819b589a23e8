"""An incremental request, as Live sends it, runs few windows and agrees with a full score of the same samples."""

import json
from dataclasses import replace

import numpy as np
import pytest

from motion_judge.inference.onnx_engine import OnnxEngine
from motion_judge.motion import rotations as rot
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.server import main
from testkit.sampled_takes import write_take

SCORE_TOLERANCE, HEAT_TOLERANCE = 0.2, 2  # of 100, and of 255
SAMPLE_COUNT, EDIT_START = 900, 400


@pytest.fixture(scope="module")
def clip():
    """30 s of the demo walk, played forwards and backwards. A slow turn of the head makes each pass differ."""
    demo = create_demo_clip()
    indices = np.pad(np.arange(len(demo)), (0, SAMPLE_COUNT), mode="reflect")[:SAMPLE_COUNT]
    clip = replace(demo, rotations=demo.rotations[indices], positions=demo.positions[indices])
    return rotate_bone(clip, "Head", slice(None), np.outer(np.linspace(-0.3, 0.3, SAMPLE_COUNT), (0, 1, 0)))


def rotate_bone(clip, bone, samples, rotation_vectors):
    rotations, index = clip.rotations.copy(), clip.skeleton.names.index(bone)
    rotations[samples, index] = rot.multiply_quats(
        rotations[samples, index], rot.rotvec_to_quat(np.array(rotation_vectors, np.float32))
    )
    return replace(clip, rotations=rotations)


def score_in_one_server(directory, monkeypatch, requests):
    """Score each (clip, is_incremental). Return each one's entry, its heat, and the windows that `faults` ran on."""
    window_counts, run_network = [], OnnxEngine.run_network

    def count_windows(engine, model, *inputs):
        window_counts[-1] += len(inputs[0]) * (model == "faults")
        return run_network(engine, model, *inputs)

    def iter_lines():
        for index, (clip, is_incremental) in enumerate(requests):
            window_counts.append(0)
            request = {"job": str(write_take(clip, directory / str(index))), "task": "score", "source": ""}
            yield json.dumps(request | {"profile": "humanoid", "options": {}, "is_incremental": is_incremental})

    with monkeypatch.context() as patch:
        patch.setattr(OnnxEngine, "run_network", count_windows)
        main.serve_requests(directory / "private", "cpu", iter_lines())
    jobs = [directory / str(index) for index in range(len(requests))]
    entries = [json.loads((job / "reply.json").read_text())["clips"][0] for job in jobs]
    return list(zip(entries, [dict(np.load(job / "heat-0.npz")) for job in jobs], window_counts, strict=True))


def list_findings(entry):
    return [[finding[key] for key in ("check", "severity", "start", "end", "bones")] for finding in entry["findings"]]


@pytest.mark.parametrize(
    ("bone", "sample_count", "angle", "is_local"),
    [("LeftLeg", 1, 0.01, True), ("LeftArm", 1, 1.0, True), ("Head", 300, 0.6, False)],
)
def test_incremental_score_agrees_with_a_full_score(clip, tmp_path, monkeypatch, bone, sample_count, angle, is_local):
    edited = rotate_bone(clip, bone, slice(EDIT_START, EDIT_START + sample_count), (angle, 0, 0))
    _, (entry, heat, count) = score_in_one_server(tmp_path / "a", monkeypatch, [(clip, False), (edited, True)])
    ((expected, expected_heat, full_count),) = score_in_one_server(tmp_path / "b", monkeypatch, [(edited, False)])
    assert 0 < count <= 4 if is_local else count == full_count  # a long edit shifts the estimated joint axes
    assert list_findings(entry) == list_findings(expected)
    assert [entry[key] for key in ("passed", "verdict")] == [expected[key] for key in ("passed", "verdict")]
    assert entry["view"]["contacts"] == expected["view"]["contacts"]
    assert entry["score"] == pytest.approx(expected["score"], abs=SCORE_TOLERANCE)
    assert entry["fmd"]["fmd"] == pytest.approx(expected["fmd"]["fmd"], rel=0.01)
    for lane, values in expected_heat.items():
        np.testing.assert_allclose(heat[lane].astype(int), values, atol=HEAT_TOLERANCE)


def test_incremental_score_finds_a_new_pop_and_a_full_score_reuses_nothing(clip, tmp_path, monkeypatch):
    edited = rotate_bone(clip, "LeftArm", EDIT_START, (1, 0, 0))
    requests = [(clip, False), (edited, True), (clip, True), (clip, False)]
    first, with_pop, reverted, repeated = score_in_one_server(tmp_path, monkeypatch, requests)
    (pop,) = (finding for finding in list_findings(with_pop[0]) if finding not in list_findings(first[0]))
    assert pop[0] == "pop" and pop[2] <= EDIT_START - 10 <= pop[3]
    assert (reverted[0], reverted[2]) == (first[0], 0)
    assert (repeated[0], repeated[2]) == (first[0], first[2])
