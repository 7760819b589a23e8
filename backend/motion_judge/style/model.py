"""Runs the trained style flow: encodes a whole clip in parallel, and decodes it autoregressively."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from motion_judge.common.array_types import FloatArray, IntArray, to_float32
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback
from motion_judge.inference.engine import load_networks
from motion_judge.profiles.manifest import read_manifest
from motion_judge.rig.features import HISTORY_LENGTH
from motion_judge.style.pose_features import STYLE_CHANNELS

STYLE_MODEL_DIRECTORY = Path(__file__).parents[1] / "profiles" / "humanoid" / "style"
STYLE_MANIFEST = "style.json"
STYLE_ENCODER, STYLE_DECODER = "style-encoder", "style-decoder"
CHUNK_FRAMES = 32  # consecutive frames per encoder input
HISTORY_NOISE_LEVEL = 0.6  # -1 to 1; at low levels the latents encode noise and a rollout drifts
ANCHOR_WEIGHT = 0.6  # interpolation weight from a history pose towards its anchor
# Anchored rollouts from different starts agree to float32 precision after this many frames, so the segments of a clip
# can be decoded as one batch.
CONVERGENCE_FRAME_COUNT = 64
MIN_SEGMENT_FRAME_COUNT, MAX_SEGMENT_FRAME_COUNT = 128, 1024  # beyond that overlap, which shorter segments waste
MAX_SEGMENT_BATCH_SIZE = 32  # a larger batch is hardly faster per frame
_PROGRESS_INTERVAL = 32  # steps
_MAX_POSE_DEVIATION = 6.0  # in standard deviations from the mean pose, as clipped in training


class StyleManifest(BaseModel):
    """The contents of style.json. The ONNX and safetensors files are in the same directory."""

    version: Literal[1] = 1
    channels: tuple[str, ...] = STYLE_CHANNELS
    network: dict[str, Any]  # constructor arguments
    mean: list[float]  # per channel
    scale: list[float]
    training: dict[str, Any] = Field(default_factory=dict)  # training settings, for information only


class StyleModel:
    """Poses and latents are (frames, STYLE_CHANNELS), and controls are (frames, CONTROL_CHANNELS), all at 30 fps."""

    def __init__(
        self, device: str = "auto", directory: Path = STYLE_MODEL_DIRECTORY, history_noise: float = HISTORY_NOISE_LEVEL
    ):
        try:
            manifest = read_manifest(directory / STYLE_MANIFEST, StyleManifest)
        except OSError as error:
            raise JudgeError(f"The style model is missing: {error.filename}. Install Motion Judge again.") from error
        if manifest.channels != STYLE_CHANNELS:
            raise JudgeError(f"{directory} was trained on other channels than this version computes. Train it again.")
        # Decoding single frames does not benefit from a GPU, so 'auto' selects the CPU.
        networks = dict.fromkeys((STYLE_ENCODER, STYLE_DECODER), manifest.network)
        self.engine = load_networks(directory / STYLE_MANIFEST, networks, "cpu" if device == "auto" else device, 0)
        self.directory, self.history_noise = directory, history_noise
        self.mean, self.scale = to_float32(manifest.mean), to_float32(manifest.scale)

    def encode_poses(self, poses: FloatArray, controls: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the latents and the (frames,) log-likelihood of `poses`.

        The history is padded with the first frame.
        """
        conditions = self._build_conditions(poses, controls)
        indices = np.arange(0, len(poses), CHUNK_FRAMES)[:, None] + np.arange(HISTORY_LENGTH + CHUNK_FRAMES)
        batches = []
        for batch_start in range(0, len(indices), self.engine.batch_size):
            chunks = conditions[
                np.minimum(indices[batch_start : batch_start + self.engine.batch_size], len(conditions) - 1)
            ].transpose(0, 2, 1)
            batches.append(
                self.engine.run_network(
                    STYLE_ENCODER, chunks[:, : len(STYLE_CHANNELS), HISTORY_LENGTH:].copy(), chunks.copy()
                )
            )
        encoded = np.concatenate(batches).transpose(0, 2, 1).reshape(-1, len(STYLE_CHANNELS) + 1)[: len(poses)]
        return encoded[:, :-1], encoded[:, -1]

    def decode_latents(
        self,
        latents: FloatArray,
        controls: FloatArray,
        guide: FloatArray,
        blend_weights: FloatArray | None = None,
        anchor: FloatArray | None = None,
        progress: ProgressCallback | None = None,
    ) -> FloatArray:
        """Decode `latents` to poses, with the first pose of `guide` as the initial history.

        Where the (frames,) `blend_weights` fall from 1 to 0, `guide` replaces the decoded poses in the output and the
        history. An autoregressive rollout diverges outside the training distribution, so the history is interpolated
        towards `anchor`, a rough estimate of the poses.
        """
        conditions, channel_count = self._build_conditions(guide, controls), len(STYLE_CHANNELS)
        normalized_guide, latents = conditions[HISTORY_LENGTH:, :channel_count], to_float32(latents)
        weights = (
            np.ones((len(latents), 1), np.float32) if blend_weights is None else to_float32(blend_weights)[:, None]
        )
        anchor_weight = 0 if anchor is None else ANCHOR_WEIGHT
        anchor = normalized_guide if anchor is None else self._normalize_poses(anchor)

        def decode_segments(frames: IntArray) -> FloatArray:
            """Return the normalised poses of the (segments, steps) `frames`, with one batch per step."""
            first_frames = frames[:, :1] + np.arange(HISTORY_LENGTH)
            history, poses = conditions[np.c_[first_frames, frames + HISTORY_LENGTH]], normalized_guide[frames]
            for step, indices in enumerate(frames.T):
                if progress and step % _PROGRESS_INTERVAL == 0:
                    progress((frames[0, 0] + step / frames.shape[1] * np.ptp(frames)) / len(latents))
                condition = history[:, step : step + HISTORY_LENGTH + 1].transpose(0, 2, 1).copy()
                decoded = self.engine.run_network(STYLE_DECODER, latents[indices, :, None], condition)[..., 0]
                pose, weight = poses[:, step], weights[indices]
                pose += weight * (decoded.clip(-_MAX_POSE_DEVIATION, _MAX_POSE_DEVIATION) - pose)
                history[:, step + HISTORY_LENGTH, :channel_count] = pose + weight * anchor_weight * (
                    anchor[indices] - pose
                )
            return poses

        # Only an anchored rollout is independent of its start.
        segments = _plan_segments(len(latents)) if anchor_weight else np.arange(len(latents))[None]
        poses = np.empty_like(normalized_guide)
        for first_segment in range(0, len(segments), MAX_SEGMENT_BATCH_SIZE):
            batch = segments[first_segment : first_segment + MAX_SEGMENT_BATCH_SIZE]
            for frames, segment_poses in zip(batch, decode_segments(batch), strict=True):
                converged = slice(CONVERGENCE_FRAME_COUNT if frames[0] else 0, None)
                poses[frames[converged]] = segment_poses[converged]
        return guide + (poses - normalized_guide) * self.scale

    def _normalize_poses(self, poses: FloatArray) -> FloatArray:
        return to_float32(((poses - self.mean) / self.scale).clip(-_MAX_POSE_DEVIATION, _MAX_POSE_DEVIATION))

    def _build_conditions(self, poses: FloatArray, controls: FloatArray) -> FloatArray:
        conditions = np.column_stack([self._normalize_poses(poses), controls, np.full(len(poses), self.history_noise)])
        return np.pad(to_float32(conditions), ((HISTORY_LENGTH, 0), (0, 0)), mode="edge")


def _plan_segments(frame_count: int) -> IntArray:
    """Return the (segments, steps) frames of equally long rollouts that overlap by `CONVERGENCE_FRAME_COUNT`."""
    new_frame_count = frame_count - CONVERGENCE_FRAME_COUNT
    segment_count = new_frame_count // MIN_SEGMENT_FRAME_COUNT
    if segment_count < 2:
        return np.arange(frame_count)[None]
    stride = min(-(-new_frame_count // min(segment_count, MAX_SEGMENT_BATCH_SIZE)), MAX_SEGMENT_FRAME_COUNT)
    starts = np.minimum(np.arange(0, new_frame_count, stride), new_frame_count - stride)
    return starts[:, None] + np.arange(CONVERGENCE_FRAME_COUNT + stride)
