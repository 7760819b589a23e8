"""Runs the contact network, which recognises a stance from the pose even where the foot slides."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.common.errors import JudgeError
from motion_judge.inference.engine import load_networks
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.resampling import get_resample_indices, interpolate_vectors
from motion_judge.profiles.manifest import read_manifest
from motion_judge.rig.canonical_motion import MODEL_FPS, CanonicalMotion
from motion_judge.rig.roles import ROLE_INDEX, SIDES

CONTACT_MODEL_DIRECTORY = Path(__file__).parents[1] / "profiles" / "humanoid" / "contacts"
CONTACT_MANIFEST, CONTACT_NETWORK = "contacts.json", "contacts"
CONTEXT_FRAMES = 32  # on each side of a frame; covers the network's receptive field
MIN_FRAMES = 4  # of the network's input
_JOINT_PARTS = ("foot", "lower_leg", "upper_leg", "hand")


class ContactManifest(BaseModel):
    """The contents of contacts.json. The ONNX and safetensors files are in the same directory."""

    version: Literal[1] = 1
    network: dict[str, Any]  # constructor arguments
    training: dict[str, Any] = Field(default_factory=dict)  # training settings, for information only


def compute_network_points(canonical: CanonicalMotion, soles: FloatArray) -> FloatArray:
    """Return the (frames, 2, 6, 3) heel, ball, ankle, knee, hip and hand of each side at 30 fps, in body sizes.

    `soles` is the result of `compute_sole_points`.
    """
    roles = [[ROLE_INDEX[f"{side}_{part}"] for part in _JOINT_PARTS] for side in SIDES]
    points = np.concatenate([soles, canonical.positions[:, roles]], axis=2)
    return to_float32(interpolate_vectors(points, get_resample_indices(len(points), canonical.fps, MODEL_FPS)))


def predict_contact_probabilities(canonical: CanonicalMotion, soles: FloatArray, is_loop: bool) -> FloatArray:
    """Return the (samples, 2) probability that each foot bears weight, at the frame rate of `canonical`."""
    path = CONTACT_MODEL_DIRECTORY / CONTACT_MANIFEST
    try:
        manifest = read_manifest(path, ContactManifest)
    except OSError as error:
        raise JudgeError(f"The contact model is missing: {error.filename}. Install Motion Judge again.") from error
    # The network is too small to benefit from a GPU.
    engine = load_networks(path, {CONTACT_NETWORK: manifest.network}, "cpu", 0)
    points = compute_network_points(canonical, soles)
    period, margin = len(points) - 1, CONTEXT_FRAMES if is_loop and len(points) > MIN_FRAMES else 0
    if margin:
        cycles, indices = np.divmod(np.arange(-margin, len(points) + margin), period)
        points = to_float32(points[indices] + cycles[:, None, None, None] * (points[-1] - points[0]).mean(axis=(0, 1)))
    points = points[np.minimum(np.arange(max(len(points), MIN_FRAMES)), len(points) - 1)]
    (logits,) = map_chunks(
        lambda indices: (engine.run_network(CONTACT_NETWORK, points[None, indices])[0],), len(points), CONTEXT_FRAMES
    )
    frame_indices = np.minimum(margin + np.arange(len(canonical)) * MODEL_FPS / canonical.fps, len(logits) - 1)
    probabilities: FloatArray = (1 + np.tanh(interpolate_vectors(logits, frame_indices) / 2)) / 2
    return probabilities
