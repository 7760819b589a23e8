import numpy as np
import pytest
import torch
from typer import Typer
from typer.testing import CliRunner

from motion_judge.formats.bvh import write_bvh
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.scoring.scorer import score_clips
from motion_judge.style.model import StyleModel
from motion_judge.style.trajectory import CONTROL_CHANNELS
from motion_judge.training import style
from motion_judge.training.__main__ import run_training
from motion_judge.training.calibration import fit_quantile_regression
from motion_judge.training.data.dataset import FLOW_SET_WEIGHTS, MOCAP_SET_WEIGHTS, is_held_out
from motion_judge.training.trainers.loop import fit_model
from testkit.gltf_files import clip_to_gltf
from tests.support.edits import make_idle


def fit_linear_model(checkpoint, stop_at=None):
    torch.manual_seed(0)
    model, calls = torch.nn.Linear(2, 1), []

    def compute_loss(rng):
        calls.append(None)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        x = torch.tensor(rng.normal(size=(8, 2)), dtype=torch.float32)
        return ((model(x)[:, 0] - 3 * x[:, 0]) ** 2).mean()

    fit_model(model, compute_loss, steps=400, learning_rate=0.05, seed=1, checkpoint=checkpoint)
    return model.weight.detach(), len(calls)


def test_resumed_run_matches_uninterrupted_weights(tmp_path):
    uninterrupted, _ = fit_linear_model(tmp_path / "straight.safetensors")
    with pytest.raises(KeyboardInterrupt):
        fit_linear_model(tmp_path / "stopped.safetensors", stop_at=300)
    resumed, steps = fit_linear_model(tmp_path / "stopped.safetensors")
    assert steps == 150 and torch.equal(resumed, uninterrupted)
    assert uninterrupted[0].tolist() == pytest.approx([3, 0], abs=0.05)


def test_cmu_subject_has_same_split_in_every_set():
    splits = {
        subject: {
            is_held_out(name, f"{subject:02}_{take:02}") for name in ("cmu", "cmu-daz", "cmu-full") for take in range(9)
        }
        for subject in range(1, 144)
    }
    assert all(len(split) == 1 for split in splits.values())
    assert 5 < sum(True in split for split in splits.values()) < 30
    assert all(splits[a] == splits[a + 1] for a in (18, 20, 22, 33))


def test_quantile_regression_recovers_gaussian_quantile():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 20_000)
    weights = fit_quantile_regression(np.column_stack([np.ones_like(x), x]), 2 * x + rng.normal(size=len(x)), 0.9772)
    assert weights == pytest.approx([2, 2], abs=0.1)


def invoke_training_command(*arguments):
    app = Typer()
    app.command()(run_training)
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def test_directory_without_training_sets_is_rejected(tmp_path):
    result = invoke_training_command(tmp_path, "-o", tmp_path / "out", "--run", tmp_path / "run")
    assert result.exit_code == 2 and "no motion in cmu" in result.output


def write_mocap_sets(directory):
    for name in MOCAP_SET_WEIGHTS | FLOW_SET_WEIGHTS:
        (directory / name).mkdir()
        for held_out in (True, False):
            take = next(f"{n}_01" for n in range(99) if is_held_out(name, f"{n}_01") == held_out)
            write_bvh(create_demo_clip(4, slide=False, seed=held_out), directory / name / f"{take}.bvh")


def test_trained_style_decoder_inverts_encoder(tmp_path):
    write_mocap_sets(tmp_path)
    style.main(tmp_path, tmp_path / "out", tmp_path / "run", steps=20)
    flow, rng = StyleModel("cpu", tmp_path / "out"), np.random.default_rng(0)
    poses, controls = (
        flow.mean + flow.scale * rng.normal(size=(9, len(flow.mean))),
        np.zeros((9, len(CONTROL_CHANNELS))),
    )
    decoded = flow.decode_latents(flow.encode_poses(poses, controls)[0], controls, np.tile(poses[0], (9, 1)))
    np.testing.assert_allclose(decoded, poses, atol=1e-3)


def test_trained_profile_gives_same_likelihood_on_both_engines(tmp_path, device):
    write_mocap_sets(tmp_path)
    for held_out in (True, False):
        action = next(f"a{n}" for n in range(99) if is_held_out("pack", f"a{n}") == held_out)
        (tmp_path / "keyframed/pack").mkdir(parents=True, exist_ok=True)
        clip = make_idle(3) if held_out else create_demo_clip(3, slide=False)  # a duplicate would be dropped
        clip_to_gltf(clip, action).save_file(tmp_path / f"keyframed/pack/{action}.glb")
    options = "--run", tmp_path / "run", "--scale", 0.003, "--device", device.removeprefix("torch-")
    result = invoke_training_command(tmp_path, "-o", tmp_path / "out", *options)
    assert result.exit_code == 0, result.exception
    onnx, eager = (
        score_clips([create_demo_clip(1.3)], device=engine_device, profile=str(tmp_path / "out"))[0]
        for engine_device in ("cpu", device)
    )
    assert eager.windows[0].real.log_likelihood == pytest.approx(onnx.windows[0].real.log_likelihood, abs=1e-3)
