import shutil
from dataclasses import replace

import numpy as np
import pytest

from motion_judge import measure_fmd
from motion_judge.common.array_types import to_float32
from motion_judge.common.errors import JudgeError
from motion_judge.inference.engine import load_engine
from motion_judge.inference.torch_engine import list_gpu_devices
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.profiles.manifest import load_profile
from motion_judge.rig.features import CHANNELS, CONDITION_COUNT
from motion_judge.scoring.scorer import score_clips


@pytest.mark.parametrize("seconds", [0.4, 1.3, 8])
def test_torch_agrees_with_onnxruntime(device, seconds):
    default, other = (
        score_clips([create_demo_clip(seconds)], device=device_name)[0] for device_name in ("cpu", device)
    )
    assert "onnxruntime" in default.device and "torch" in other.device
    assert (other.findings, other.verdict) == (default.findings, default.verdict)
    assert other.score == pytest.approx(default.score, abs=0.11)
    np.testing.assert_allclose(other.heat["body"], default.heat["body"], atol=0.002)
    for onnx_window, torch_window in zip(default.windows, other.windows, strict=True):
        assert torch_window.real.log_likelihood == pytest.approx(onnx_window.real.log_likelihood, abs=2e-4)
        assert torch_window.synthetic.log_likelihood == pytest.approx(onnx_window.synthetic.log_likelihood, abs=2e-4)


def test_batch_output_is_independent_of_other_batches(device):
    rng, default, other = np.random.default_rng(0), load_engine("humanoid", "cpu"), load_engine("humanoid", device)
    batches = [
        [to_float32(rng.normal(0, 0.1, shape)) for shape in ((count, len(CHANNELS), length), (count, CONDITION_COUNT))]
        for count, length in ((4, 64), (3, 64), (3, 16), (1, 64), (4, 64), (37, 64))
    ]
    outputs = [other.run_network("faults", *batch) for batch in batches]
    for batch, output in zip(batches, outputs, strict=True):
        np.testing.assert_allclose(output, default.run_network("faults", *batch), atol=2e-3)


@pytest.mark.parametrize("encoder", ["transformer", "conv"])
def test_both_engines_give_the_same_fmd(device, encoder):
    sets = [
        [replace(create_demo_clip(4, slide=slide, seed=seed), source=f"{seed}") for seed in range(6)]
        for slide in (0, 1)
    ]
    default, other = (
        measure_fmd(*sets, encoder=encoder, device=device_name).results[0] for device_name in ("cpu", device)
    )
    assert default.plain > 0.01 and other.plain == pytest.approx(default.plain, rel=0.01)


def test_unavailable_device_error_names_the_device():
    unavailable_device = next(device for device in ("cuda", "mps") if device not in list_gpu_devices())
    with pytest.raises(JudgeError, match=unavailable_device.upper()):
        load_engine("humanoid", unavailable_device)
    with pytest.raises(JudgeError, match="no device 'tpu'"):
        load_engine("humanoid", "tpu")


@pytest.mark.parametrize(
    ("file", "device", "message"),
    [
        ("real.onnx", "cpu", "cannot be loaded"),
        ("real.safetensors", "torch-cpu", "cannot be loaded"),
        ("profile.json", "cpu", "corrupted"),
    ],
)
def test_corrupted_profile_is_reported(tmp_path, file, device, message):
    directory = shutil.copytree(load_profile("humanoid")[0], tmp_path / "profile")
    (directory / file).write_bytes((directory / file).read_bytes()[:300])
    with pytest.raises(JudgeError, match=message):
        score_clips([create_demo_clip(1)], device=device, profile=str(directory))


def test_bundled_weights_are_small_and_contain_no_paths():
    files = [path for path in load_profile("humanoid")[0].rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 25e6
    assert not any(b'.py"' in path.read_bytes() or b"site-packages" in path.read_bytes() for path in files)
