"""Runs a profile's networks: on the CPU with onnxruntime, or with torch on any device."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.common.cpu import count_cores
from motion_judge.common.errors import JudgeError
from motion_judge.profiles.manifest import MANIFEST_NAME, load_profile

INPUT_NAMES = ("windows", "conditions")  # the input names of the ONNX graphs
DEVICES = ("auto", "cpu", "cuda", "mps", "torch-cpu")
MAX_CPU_THREADS = 8  # with more, the checks in the calling thread take longer than the networks
# Both are frame counts at 30 fps. One core runs the networks on about 25,000 frames per second.
GPU_STARTUP_FRAMES = 200_000  # below this, the CPU finishes before torch and a GPU have started
GPU_BATCH_FRAMES = 1_000  # below this, the CPU finishes before a batch's GPU kernels have been launched


class NetworkCall(NamedTuple):
    model: str
    inputs: tuple[FloatArray, ...]  # axis 0 of each is the batch


class Engine(ABC):
    """An inference runtime. `name` is shown to users; `batch_size` is the number of windows per `run_network` call."""

    name: str
    batch_size: int
    thread_count = 0  # threads that may call it while the caller continues; with 0, only the caller's thread does

    @abstractmethod
    def run_network(self, model: str, *inputs: FloatArray) -> FloatArray:
        """Return the output of `model` for a batch. The flows take (batch, channels, time) and (batch, conditions)."""

    def run_networks(self, calls: Sequence[NetworkCall]) -> list[FloatArray]:
        """Return the output of each call. Calls with the same model and window shape share batches."""
        indices_by_shape = defaultdict(list)
        for index, call in enumerate(calls):
            indices_by_shape[call.model, tuple(array.shape[1:] for array in call.inputs)].append(index)
        outputs: dict[int, FloatArray] = {}
        for (model, _), indices in indices_by_shape.items():
            inputs = [np.concatenate(arrays) for arrays in zip(*(calls[i].inputs for i in indices), strict=True)]
            batches = [
                self.run_network(model, *(array[start : start + self.batch_size] for array in inputs))
                for start in range(0, len(inputs[0]), self.batch_size)
            ]
            ends = np.cumsum([len(calls[index].inputs[0]) for index in indices])
            outputs.update(zip(indices, np.split(np.concatenate(batches), ends[:-1]), strict=True))
        return [outputs[index] for index in range(len(calls))]


class EngineKey(NamedTuple):
    """The arguments of an engine. `manifest_mtime_ns` makes a retrained profile a different key."""

    directory: Path
    manifest_mtime_ns: int
    networks_json: str
    device: str


@dataclass
class DevicePolicy:
    """The state with which a process resolves the device 'auto' and obtains torch engines."""

    is_gpu_started: bool = False  # the startup cost is paid only once per process
    # A worker process has both of these. Its parent has resolved 'auto' for the run, and owns the torch engines.
    auto_device: str | None = None
    connect_engine: Callable[[EngineKey], Engine] | None = None
    wrap_engine: Callable[[Engine], Engine] | None = None  # the add-on's backend caches outputs between requests

    def count_threads(self) -> int:
        """Return the number of inference threads on the CPU. A worker has none, since its siblings use the cores."""
        return 0 if self.auto_device or count_cores() == 1 else min(count_cores(), MAX_CPU_THREADS)

    def resolve_device(self, device: str, frames: float, batch_frames: float) -> str:
        """Return `device`, or for 'auto' the faster device for `frames` per core, `batch_frames` at a time."""
        if device != "auto":
            return device
        if self.auto_device:
            return self.auto_device if batch_frames else "cpu"
        if batch_frames < GPU_BATCH_FRAMES:
            return "cpu"
        self.is_gpu_started |= frames >= GPU_STARTUP_FRAMES
        return _find_fastest_device() if self.is_gpu_started else "cpu"


DEVICE_POLICY = DevicePolicy()


def load_engine(profile: str, device: str, frames: float = float("inf")) -> Engine:
    """Return the cached engine of `profile` on `device`. `frames` is the workload at 30 fps, which resolves 'auto'."""
    directory, manifest = load_profile(profile)
    return load_networks(directory / MANIFEST_NAME, dict(manifest.networks.items()), device, frames)


def load_networks(manifest: Path, networks: Mapping[str, Mapping[str, Any]], device: str, frames: float) -> Engine:
    """Return the engine for `networks`, whose weights are beside `manifest`. It is cached until `manifest` changes."""
    validate_device(device)
    device = DEVICE_POLICY.resolve_device(device, frames / max(DEVICE_POLICY.count_threads(), 1), frames)
    engine = create_engine(EngineKey(manifest.parent, manifest.stat().st_mtime_ns, json.dumps(networks), device))
    return DEVICE_POLICY.wrap_engine(engine) if DEVICE_POLICY.wrap_engine else engine


def validate_device(device: str) -> None:
    if device not in DEVICES:
        raise JudgeError(f"There is no device '{device}'. Choose one of {', '.join(DEVICES)}.")


def _is_torch_installed() -> bool:
    return all(map(find_spec, ("torch", "safetensors")))


@cache
def _find_fastest_device() -> str:
    if not _is_torch_installed():
        return "cpu"
    from motion_judge.inference.torch_engine import list_gpu_devices

    return next(iter(list_gpu_devices()), "cpu")


@lru_cache(maxsize=16)
def create_engine(key: EngineKey) -> Engine:
    """Load the engine of `key`, or in a worker process connect to the parent's torch engine."""
    directory, _, networks_json, device = key
    if device == "cpu":
        from motion_judge.inference.onnx_engine import OnnxEngine

        return OnnxEngine(directory, json.loads(networks_json), DEVICE_POLICY.count_threads())
    if DEVICE_POLICY.connect_engine:
        return DEVICE_POLICY.connect_engine(key)
    if not _is_torch_installed():
        raise JudgeError(
            f"The device '{device}' needs torch, which is not installed. Install the torch extra, or use 'cpu'."
        )
    from motion_judge.inference.torch_engine import TorchEngine

    return TorchEngine(directory, json.loads(networks_json), device.removeprefix("torch-"))
