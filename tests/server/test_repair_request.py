"""Tests of the `fix` request with a second take, the source of a retarget."""

import json

import numpy as np

from motion_judge.server import main
from testkit.sampled_takes import write_take
from tests.support.edits import make_walk, rotate_bone


def test_fix_request_with_a_source_saves_the_repair(tmp_path):
    source = make_walk(3.0)
    job = write_take(rotate_bone(source, "LeftForeArm", [0, -30, 0]), tmp_path / "job")
    (write_take(source, tmp_path / "source") / "0.npy").rename(job / "1.npy")
    [take] = json.loads((job / "takes.json").read_text())
    (job / "takes.json").write_text(json.dumps([take, take | {"armature": "Source"}]))
    request = {"job": str(job), "task": "fix", "source": "", "profile": "humanoid", "options": {"strength": 0.5}}
    main.serve_requests(tmp_path / "private", "cpu", [json.dumps(request)])
    assert json.loads((job / "reply.json").read_text())["helped"]
    with np.load(job / "correction.npz") as correction:
        rotations = correction["turns"][:, list(correction["names"]).index("LeftForeArm")]
    assert np.allclose(np.degrees(2 * np.arccos(np.abs(rotations[:, 0]))), 15, atol=0.5)
