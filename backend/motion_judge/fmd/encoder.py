"""Loads a profile's FMD encoder, which maps feature windows to embeddings."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from motion_judge.common.array_types import FloatArray, IntArray
from motion_judge.common.errors import JudgeError
from motion_judge.inference.engine import load_networks
from motion_judge.profiles.manifest import read_manifest

ENCODER_MANIFEST = "fmd/encoders.json"
MIN_WINDOW, DEFAULT_WINDOW, MAX_WINDOW = 15, 32, 64  # window lengths in frames, at 30 fps
EncoderName = Literal["transformer", "conv"]


class EncoderManifest(BaseModel):
    """A profile's fmd/encoders.json. The ONNX, safetensors and reference files are in the same directory."""

    version: Literal[1] = 1  # also versions the feature definition
    networks: dict[EncoderName, dict[str, int]]  # constructor arguments
    training: dict[str, Any] = Field(default_factory=dict)  # training settings, for information only


def compute_window_layout(frame_count: int, window: int) -> tuple[IntArray, FloatArray]:
    """Return the start frames of windows that overlap by about half, and the weight of each window.

    A weight is the number of frames nearest to that window's centre, so the weights sum to `frame_count` and every
    frame counts equally for any `window` length.
    """
    starts = np.linspace(0, frame_count - window, 1 - 2 * (window - frame_count) // window).round().astype(np.intp)
    return starts, np.diff(np.r_[0, (starts[1:] + starts[:-1] + window) / 2, frame_count])


@lru_cache(maxsize=4)
def _hash_weights(path: Path, modified_time_ns: int, version: int) -> str:
    return hashlib.sha256(b"%d" % version + path.read_bytes()).hexdigest()[:12]


class WindowEncoder:
    """A loaded encoder network. FMD values are comparable only if `weights_hash` is equal."""

    def __init__(self, profile: Path, name: str, device: str):
        path = profile / ENCODER_MANIFEST
        try:
            manifest = read_manifest(path, EncoderManifest)
            networks: dict[str, dict[str, int]] = dict(manifest.networks.items())
            if name not in networks:
                raise JudgeError(f"The profile has no encoder '{name}'. Choose {' or '.join(networks)}.")
            weights_path = path.with_name(f"{name}.safetensors")
            weights_hash = _hash_weights(weights_path, weights_path.stat().st_mtime_ns, manifest.version)
        except OSError as error:
            raise JudgeError(f"The profile has no encoder for FMD: {error.filename} is missing.") from error
        self.name, self.weights_hash = name, weights_hash
        self.engine = load_networks(path, {name: networks[name]}, device, 0)  # a workload of 0 keeps 'auto' on the CPU
        self.embedding_size = networks[name]["code"]

    def encode_windows(self, features: FloatArray, starts: IntArray, window: int) -> FloatArray:
        """Return (windows, embedding_size) embeddings of the windows at `starts` in (frames, channels) `features`."""
        batches = np.split(starts, range(self.engine.batch_size, len(starts), self.engine.batch_size))
        return np.concatenate(
            [
                self.engine.run_network(self.name, features[batch_starts[:, None] + np.arange(window)])
                for batch_starts in batches
            ]
        )
