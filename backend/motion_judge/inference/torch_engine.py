"""The torch engine, for CUDA, MPS and the CPU."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.inference.engine import Engine
from motion_judge.networks.registry import build_network


def list_gpu_devices() -> list[str]:
    """Return the GPU device types that torch can use on this machine: 'cuda', 'mps' or none."""
    return [
        name
        for name, is_available in (("cuda", torch.cuda.is_available()), ("mps", torch.mps.is_available()))
        if is_available
    ]


class TorchEngine(Engine):
    def __init__(self, directory: Path, networks: Mapping[str, Mapping[str, Any]], device: str):
        if device not in ("cpu", *list_gpu_devices()):
            raise JudgeError(f"torch {torch.__version__} finds no {device.upper()} device here. Use the device 'cpu'.")
        self.device = device
        self.name = f"{device} (torch)"
        self.batch_size = 32 if device == "cpu" else 1024
        self.networks = {}
        for model, arguments in networks.items():
            path = directory / f"{model}.safetensors"
            try:
                network = build_network(model, arguments)
                network.load_state_dict(load_file(path))
            except (OSError, RuntimeError, TypeError, SafetensorError) as error:
                raise JudgeError(f"{path} cannot be loaded: {error}. Install or train the profile again.") from error
            self.networks[model] = network.eval().to(device)

    def run_network(self, model: str, *inputs: FloatArray) -> FloatArray:
        # cuDNN convolves in TF32 by default, whose 10-bit mantissa is too coarse for the flows' likelihoods.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            output: torch.Tensor = self.networks[model](*(torch.from_numpy(array).to(self.device) for array in inputs))
        return output.cpu().numpy()
