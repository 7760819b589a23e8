"""Runs the real flow, the synthetic flow and the fault classifier on a clip, and aggregates their outputs."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, pairwise

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import BoolArray, FloatArray, IntArray
from motion_judge.common.progress import ProgressCallback
from motion_judge.inference.engine import Engine, NetworkCall
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.resampling import interpolate_vectors
from motion_judge.profiles.manifest import Manifest
from motion_judge.rig.canonical_motion import MODEL_FPS, CanonicalMotion
from motion_judge.rig.features import (
    CHANNELS,
    FAULT_KINDS,
    FEATURE_RADIUS,
    OPTIONAL_PARTS,
    WINDOW_LENGTH,
    compute_conditions,
    compute_flow_features,
    get_window_starts,
    pad_features,
)
from motion_judge.rig.roles import LIMBS
from motion_judge.schema.results import Verdict

CORRUPTED_SIGMA = 3.5  # fast keyframed motion reaches 3.3, and mocap 2.5; mocap at triple speed has a median of 3.2
_MAX_LOG_LIKELIHOOD_RATIO = 0.15  # nats per dimension: caps one window's weight in the clip's verdict


@dataclass(frozen=True)
class ModelPredictions:
    """The network outputs for one clip. Frames are model frames, at 30 fps."""

    window_starts: IntArray  # (windows,)
    log_likelihoods: FloatArray  # (windows, 2) nats per dimension, under the real and the synthetic flow
    sigmas: FloatArray  # (windows, 2) standardised log-likelihoods; negative is less likely than the median
    log_likelihood_ratios: FloatArray  # (windows,) positive where the real flow is favoured over the synthetic flow
    anomaly_scores: FloatArray  # (frames, limbs) the minimum over both flows; 1 is the 99th percentile of clean motion
    fault_logits: FloatArray  # (frames, SIGNALS, FAULT_KINDS) logits; a creature has no signals

    @property
    def is_corrupted(self) -> BoolArray:
        """The (windows,) mask of windows that are more than CORRUPTED_SIGMA below the median under both flows."""
        corrupted: BoolArray = self.sigmas.max(axis=1) < -CORRUPTED_SIGMA
        return corrupted

    @property
    def window_verdicts(self) -> list[Verdict]:
        return [_choose_verdict(*window) for window in zip(self.is_corrupted, self.log_likelihood_ratios, strict=True)]

    @property
    def verdict(self) -> Verdict:
        return _choose_verdict(
            float(self.is_corrupted.mean()) > 0.5,
            float(self.log_likelihood_ratios.clip(-_MAX_LOG_LIKELIHOOD_RATIO, _MAX_LOG_LIKELIHOOD_RATIO).mean()),
        )

    def get_logits(self, kind: str) -> FloatArray:
        """Return the (frames, SIGNALS) logits of `kind`, which is one of FAULT_KINDS."""
        return self.fault_logits[..., FAULT_KINDS.index(kind)]


def _choose_verdict(is_corrupted: bool, log_likelihood_ratio: float) -> Verdict:
    return "corrupted" if is_corrupted else "real" if log_likelihood_ratio > 0 else "synthetic"


def resample_to_clip_rate(values: FloatArray, sample_count: int, fps: float, start: int = 0) -> FloatArray:
    """Interpolate `values`, one per model frame, at `sample_count` clip samples at `fps`, from sample `start`."""
    return interpolate_vectors(
        values, np.minimum(np.arange(start, start + sample_count) * MODEL_FPS / fps, len(values) - 1)
    )


PendingPredictions = Callable[[ProgressCallback], ModelPredictions]  # waits for a clip's predictions


@contextmanager
def start_predictions(
    analyses: Sequence[ClipAnalysis], manifest: Manifest, engine: Engine
) -> Iterator[Iterator[PendingPredictions | None]]:
    """Provide each clip's pending predictions: None for a single pose, or a non-humanoid with a humanoid profile.

    Consecutive clips form a group until they fill a batch of `engine`. If `engine` has threads, they run the current
    group and the next one while the caller continues. Leaving the context cancels the batches that have not started.
    """
    executor = ThreadPoolExecutor(engine.thread_count) if engine.thread_count else None
    groups = (_ClipGroup(clips, engine, executor) for clips in _group_clips(analyses, manifest, engine.batch_size))
    try:
        yield (
            partial(group.wait_for_predictions, clip) if clip else None
            for group, _ in pairwise(chain(groups, [None]))
            if group
            for clip in group.clips
        )
    finally:
        if executor:
            executor.shutdown(cancel_futures=True)


def _group_clips(
    analyses: Sequence[ClipAnalysis], manifest: Manifest, batch_size: int
) -> Iterator[list["_ClipWindows | None"]]:
    group, window_count = [], 0
    for analysis in analyses:
        group.append(clip := _create_windows(analysis, manifest))
        window_count += len(clip.starts) if clip else 0
        if window_count >= batch_size:
            yield group
            group, window_count = [], 0
    yield group


def _create_windows(analysis: ClipAnalysis, manifest: Manifest) -> "_ClipWindows | None":
    creature, motion = manifest.creature, analysis.joint_motion.canonical
    if analysis.is_pose or not (creature or motion):
        return None
    if creature:
        features = creature.compute_features(*creature.resample_poses(analysis.joint_motion))
        features = features + creature.compute_high_frequency_features(analysis.joint_motion)
        return _ClipWindows(features, np.ones(len(OPTIONAL_PARTS), np.float32), manifest)
    assert motion
    part_mask = analysis.part_mask
    features = _compute_chunked_features(motion.resample_poses(), part_mask)
    return _ClipWindows(features[:, : len(manifest.channels)], part_mask, manifest)


def _compute_chunked_features(motion: CanonicalMotion, part_mask: FloatArray) -> FloatArray:
    (features,) = map_chunks(
        lambda chunk: (compute_flow_features(motion.slice_samples(chunk), part_mask),), len(motion), FEATURE_RADIUS
    )
    return features


class _ClipGroup:
    """Clips that share the networks' batches. Each batch takes up to `engine.batch_size` windows from each clip."""

    def __init__(self, clips: Sequence["_ClipWindows | None"], engine: Engine, executor: Executor | None) -> None:
        self.clips = clips
        window_count = max((len(clip.starts) for clip in clips if clip), default=0)
        tasks = [
            partial(_run_batch, list(filter(None, clips)), slice(start, start + engine.batch_size), engine)
            for start in range(0, window_count, engine.batch_size)
        ]
        self._batch_count = len(tasks)
        self._pending_batches = deque(executor.submit(task).result if executor else task for task in tasks)

    def wait_for_predictions(self, clip: "_ClipWindows", progress: ProgressCallback) -> ModelPredictions:
        """Accumulate the outputs in the order of the batches, so that the sums do not depend on the threads."""
        while self._pending_batches:
            progress(1 - len(self._pending_batches) / self._batch_count)
            for add_outputs in self._pending_batches.popleft()():
                add_outputs()
        return clip.create_predictions()


def _run_batch(clips: Sequence["_ClipWindows"], batch: slice, engine: Engine) -> list[Callable[[], None]]:
    """Run the networks on the windows `batch` of `clips`. Return for each clip a function that adds its outputs."""
    calls = {clip: clip.create_calls(batch) for clip in clips if batch.start < len(clip.starts)}
    outputs = iter(engine.run_networks([call for clip_calls in calls.values() for call in clip_calls]))
    return [
        partial(clip.add_outputs, batch, clip_calls[0].inputs[1], *islice(outputs, len(clip_calls)))
        for clip, clip_calls in calls.items()
    ]


class _ClipWindows:
    """The half-overlapping windows of one clip's (frames, channels) features, and the sums of their outputs.

    A per-frame output is the weighted mean over the frame's windows, with the largest weight at a window's centre.
    """

    def __init__(self, features: FloatArray, part_mask: FloatArray, manifest: Manifest) -> None:
        self._frame_count, self._features = len(features), pad_features(features)
        self._part_mask, self._manifest = part_mask, manifest
        self.starts, length = get_window_starts(len(self._features)), min(len(self._features), WINDOW_LENGTH)
        self._taper = np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1)).astype(np.float32) ** 2
        self._log_likelihoods, self._sigmas = np.empty((2, len(self.starts), 2))
        self._totals: dict[str, FloatArray] = {}  # (..., frames)

    def create_calls(self, batch: slice) -> list[NetworkCall]:
        """Return the calls of the real flow, the synthetic flow and, for a humanoid, the fault classifier."""
        windows = self._features[self.starts[batch, None] + np.arange(len(self._taper))]
        inputs = np.ascontiguousarray(windows.transpose(0, 2, 1)), compute_conditions(windows, self._part_mask)
        calls = [NetworkCall("real", inputs), NetworkCall("synthetic", inputs)]
        if self._manifest.creature:
            return calls
        return [*calls, NetworkCall("faults", (np.ascontiguousarray(inputs[0][:, : len(CHANNELS)]), inputs[1]))]

    def add_outputs(
        self,
        batch: slice,
        conditions: FloatArray,
        real_density: FloatArray,
        synthetic_density: FloatArray,
        fault_logits: FloatArray | None = None,
    ) -> None:
        """Accumulate the outputs of `create_calls(batch)`."""
        calibration, length = self._manifest.calibration, len(self._taper)
        flow_densities = (calibration.real, real_density), (calibration.synthetic, synthetic_density)
        for flow_index, (flow, density) in enumerate(flow_densities):
            log_likelihoods = density.sum(axis=(1, 2), dtype=np.float64) / (self._features.shape[1] * length)
            self._log_likelihoods[batch, flow_index] = log_likelihoods
            self._sigmas[batch, flow_index] = flow.compute_sigma(log_likelihoods, conditions)
        scores = np.minimum(*(flow.compute_anomaly_scores(density, conditions) for flow, density in flow_densities))
        if fault_logits is None:
            fault_logits = np.zeros((len(conditions), 0, len(FAULT_KINDS), length), np.float32)
        weights = np.ones((len(conditions), 1), np.float32)
        for name, values in (("anomaly_scores", scores), ("fault_logits", fault_logits), ("weights", weights)):
            if name not in self._totals:
                self._totals[name] = np.zeros((*values.shape[1:-1], len(self._features)), np.float32)
            for start, window in zip(self.starts[batch], values * self._taper, strict=True):
                self._totals[name][..., start : start + length] += window

    def create_predictions(self) -> ModelPredictions:
        anomaly_scores, fault_logits = (
            np.moveaxis(self._totals[name] / self._totals["weights"], -1, 0)[: self._frame_count]
            for name in ("anomaly_scores", "fault_logits")
        )
        if creature := self._manifest.creature:  # its flows score each joint
            joint_limbs = np.array([joint.limb for joint in creature.joints])
            anomaly_scores = np.column_stack(
                [anomaly_scores[:, joint_limbs == limb].max(axis=1, initial=0) for limb in LIMBS]
            )
        ratios = self._log_likelihoods[:, 0] - self._log_likelihoods[:, 1] - self._manifest.calibration.balance
        return ModelPredictions(self.starts, self._log_likelihoods, self._sigmas, ratios, anomaly_scores, fault_logits)
