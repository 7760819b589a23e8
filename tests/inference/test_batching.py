import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest

from motion_judge import score_files
from motion_judge.common.errors import JudgeError
from motion_judge.formats.bvh import write_bvh
from motion_judge.inference import engine as engine_module
from motion_judge.inference import remote_engine
from motion_judge.inference.engine import DevicePolicy, Engine, EngineKey, NetworkCall, load_engine
from motion_judge.inference.remote_engine import RemoteEngine, answer_requests
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.scoring.scorer import score_clips


class DoublingEngine(Engine):
    name, batch_size = "doubling", 4

    def __init__(self):
        self.batch_shapes = []

    def run_network(self, model, *inputs):
        if model == "large":
            raise RuntimeError("out of memory")
        self.batch_shapes.append((model, inputs[0].shape))
        return 2 * inputs[0]


def assert_results_agree(actual, expected):
    assert (actual.findings, actual.verdict) == (expected.findings, expected.verdict)
    assert actual.score == pytest.approx(expected.score, abs=0.11)
    assert [window.real.log_likelihood for window in actual.windows] == pytest.approx(
        [window.real.log_likelihood for window in expected.windows], abs=2e-4
    )


def test_calls_of_one_model_and_shape_share_batches():
    engine, rng = DoublingEngine(), np.random.default_rng(0)
    shapes = [("a", (3, 8)), ("a", (1, 16)), ("b", (2, 8)), ("a", (2, 8))]
    calls = [NetworkCall(model, (rng.random(shape),)) for model, shape in shapes]
    for call, output in zip(calls, engine.run_networks(calls), strict=True):
        np.testing.assert_array_equal(output, 2 * call.inputs[0])
    assert engine.batch_shapes == [("a", (4, 8)), ("a", (1, 8)), ("a", (1, 16)), ("b", (2, 8))]


def test_clips_scored_together_share_batches_and_keep_their_results(device):
    clips = [create_demo_clip(seconds, seed=seed) for seed, seconds in enumerate([3, 0.5, 0.01, 5, 0.45])]
    engine = load_engine("humanoid", device)
    with patch.object(engine, "run_network", wraps=engine.run_network) as run_network:
        results = score_clips(clips, device=device)
    assert [call.args[1].shape[::2] for call in run_network.call_args_list if call.args[0] == "real"] == [
        (6, 64),
        (2, 16),
    ]
    for clip, result in zip(clips, results, strict=True):
        assert_results_agree(result, score_clips([clip], device="cpu")[0])


def test_inference_threads_do_not_change_the_results():
    clips, engine = (
        [create_demo_clip(seconds, seed=1) for seconds in (40, 0.01, 3, 20, 2)],
        load_engine("humanoid", "cpu"),
    )
    results = []
    for thread_count in (0, 3):
        with patch.object(engine, "thread_count", thread_count):
            results.append(score_clips(clips, device="cpu"))
    assert results[0] == results[1]


def test_cancelling_skips_the_remaining_batches():
    engine = load_engine("humanoid", "cpu")
    is_released, run_networks = threading.Event(), engine.run_networks

    def run_when_released(calls):
        is_released.wait()
        return run_networks(calls)

    def cancel(fraction):
        if fraction > 0:
            threading.Timer(0.2, is_released.set).start()
            raise KeyboardInterrupt

    with (
        patch.multiple(engine, thread_count=1, batch_size=1),
        patch.object(engine, "run_networks", side_effect=run_when_released) as mock,
        pytest.raises(KeyboardInterrupt),
    ):
        score_clips([create_demo_clip(10)], device="cpu", progress=cancel)
    assert mock.call_count == 1  # of nine batches


def run_remote_calls(monkeypatch, engine, models):
    """Call `models` on one RemoteEngine each, answer them together, and return their futures."""
    monkeypatch.setattr(remote_engine, "create_engine", lambda key: engine)
    pipes = dict(multiprocessing.Pipe() for _ in models)

    def run_call(pipe, model, value):
        return RemoteEngine(pipe, EngineKey("", 0, "", "cuda")).run_network(model, np.full((2, 8), value))

    with ThreadPoolExecutor(len(models)) as executor:
        futures = [executor.submit(run_call, pipe, models[i], i + 1) for i, pipe in enumerate(pipes.values())]
        for _ in ("connect", "call"):
            answer_requests({pipe: pipe.recv() for pipe in pipes})
    return futures


def test_waiting_workers_share_one_batch(monkeypatch):
    engine = DoublingEngine()
    futures = run_remote_calls(monkeypatch, engine, ["a", "a"])
    assert [future.result().tolist() for future in futures] == [[[2] * 8] * 2, [[4] * 8] * 2]
    assert engine.batch_shapes == [("a", (4, 8))]


def test_device_failure_is_raised_in_the_worker(monkeypatch):
    [future] = run_remote_calls(monkeypatch, DoublingEngine(), ["large"])
    with pytest.raises(JudgeError, match="'cuda' failed: out of memory"):
        future.result()


def test_parent_process_runs_the_networks_of_its_workers(device, tmp_path):
    for seed in range(4):
        write_bvh(create_demo_clip(3, slide=seed % 2, seed=seed), tmp_path / f"{seed}.bvh")
    engine = load_engine("humanoid", device)
    with patch.object(engine, "run_network", wraps=engine.run_network) as run_network:
        results = score_files(tmp_path, device=device, jobs=2, cache=False).clips
    assert sum(len(call.args[1]) for call in run_network.call_args_list if call.args[0] == "real") == 8
    for result, expected in zip(results, score_files(tmp_path, device="cpu", cache=False).clips, strict=True):
        assert result.device == engine.name
        assert_results_agree(result, expected)


def test_auto_selects_the_gpu_only_for_large_batches_after_enough_work(monkeypatch):
    monkeypatch.setattr(engine_module, "_find_fastest_device", lambda: "cuda")
    policy, hour, minute, second = DevicePolicy(), 108_000, 1800, 30
    assert policy.resolve_device("auto", minute, minute) == "cpu"
    assert policy.resolve_device("auto", 10 * hour, 5 * second) == "cpu"
    assert policy.resolve_device("auto", 10 * hour, minute) == "cuda"
    assert policy.resolve_device("auto", minute, minute) == "cuda"  # it has started
    assert policy.resolve_device("auto", 5 * second, 5 * second) == "cpu"
    assert policy.resolve_device("cuda", second, second) == "cuda"
