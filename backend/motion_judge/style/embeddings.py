"""Style embeddings, and style distances between whole clips or between short windows."""

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.common.progress import ProgressCallback, scale_progress
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.schema.config import Config
from motion_judge.style.decomposition import decompose_clips, validate_style_clip
from motion_judge.style.latent_style import LatentStyle, fit_latent_style
from motion_judge.style.model import StyleModel
from motion_judge.style.results import DriftInterval, StyleDrift

LOG_STD_WEIGHT = 0.5  # weight of the latents' log standard deviations, relative to their means
STYLE_DISTANCE_UNIT = 3.0  # the median distance between different styles of one performer, among the tuning clips
SAME_STYLE_THRESHOLD = 0.85  # 75% of same-style tuning pairs are nearer than this, and 10% of different-style pairs
DRIFT_THRESHOLD = 1.0  # for short windows: 90% of same-style windows are nearer, and 25% of different-style windows
WINDOW_SIGMA_SECONDS = 0.6  # standard deviation of the Gaussian window of a local embedding
_MIN_REFERENCE_STRIDE, _MAX_REFERENCE_WINDOWS = 5, 300  # subsampling of the reference's local embeddings


def compute_style_embedding(latent_style: LatentStyle) -> FloatArray:
    """Return the mean and log standard deviation of each latent, scaled to a distance of about 1 between styles."""
    return _build_embedding(
        *(np.average(latent_style.clip_latents**power, axis=0, weights=latent_style.weights) for power in (1, 2))
    )


def compute_style_distance(a: Clip | ClipAnalysis, b: Clip | ClipAnalysis, *, device: str = "auto") -> float:
    """Return the style distance of `a` and `b`: about 0 for one motion on two rigs, and about 1 for two styles."""
    model = StyleModel(device)
    decomposed_clips = decompose_clips([validate_style_clip(a, None), validate_style_clip(b, None)])
    first, second = (
        compute_style_embedding(fit_latent_style(next(decomposed_clips), model)) for _ in range(2)
    )  # only one decomposed clip is in memory at a time
    return round(float(rot.compute_norm(first - second)), 3)


def measure_style_drift(
    clip: Clip | ClipAnalysis,
    reference: Clip | ClipAnalysis,
    *,
    config: Config | None = None,
    device: str = "auto",
    progress: ProgressCallback | None = None,
) -> StyleDrift:
    """Return the intervals in which the style of `clip` differs from that of `reference`.

    The distance at a frame is from its local embedding to the nearest of the reference's global and local embeddings.
    """
    from scipy.spatial.distance import cdist

    report_progress, model = scale_progress(progress, 0, 1), StyleModel(device)
    report_progress(0)
    decomposed, decomposed_reference = decompose_clips(
        [validate_style_clip(clip, config), validate_style_clip(reference, config)]
    )
    report_progress(0.5)
    latent_style, reference_style = fit_latent_style(decomposed, model), fit_latent_style(decomposed_reference, model)
    local_embeddings = _compute_local_embeddings(reference_style)[decomposed_reference.upright_mask]
    reference_embeddings = np.vstack(
        [
            compute_style_embedding(reference_style),
            local_embeddings[:: max(_MIN_REFERENCE_STRIDE, len(local_embeddings) // _MAX_REFERENCE_WINDOWS)],
        ]
    )
    analysis, sample_count = decomposed.analysis, len(decomposed.canonical)
    frames = np.arange(
        analysis.sample_to_frame(-analysis.reference_pose_sample_count), analysis.sample_to_frame(sample_count - 1) + 1
    )
    model_frames = (
        analysis.source_frames[0]
        + np.arange(len(decomposed.poses)) * decomposed.canonical.fps / MODEL_FPS * analysis.clip.frame_step
    )
    distances = np.interp(
        frames,
        model_frames,
        cdist(_compute_local_embeddings(latent_style), reference_embeddings).min(axis=1) * decomposed.upright_mask,
    )
    drift_intervals = [
        DriftInterval(
            start=int(frames[interval.start]),
            end=int(frames[interval.end]),
            distance=round(distances[interval.indices].max(), 3),
        )
        for interval in find_runs(distances >= DRIFT_THRESHOLD)
    ]
    report_progress(1)
    return StyleDrift(
        first_frame=int(frames[0]),
        last_frame=int(frames[-1]),
        heat=(distances / DRIFT_THRESHOLD - 0.5).clip(0, 1).round(3).tolist(),
        distance=round(
            float(rot.compute_norm(compute_style_embedding(latent_style) - compute_style_embedding(reference_style))), 3
        ),
        stretches=drift_intervals,
    )


def _compute_local_embeddings(latent_style: LatentStyle) -> FloatArray:
    """Return (frames, embedding_size) style embeddings over a Gaussian window around each frame."""
    from scipy.ndimage import gaussian_filter1d

    weights = latent_style.weights[:, None] + 1e-3
    weight_sum, first_moment, second_moment = (
        gaussian_filter1d(weights * latent_style.clip_latents**power, WINDOW_SIGMA_SECONDS * MODEL_FPS, axis=0)
        for power in (0, 1, 2)
    )
    return _build_embedding(first_moment / weight_sum, second_moment / weight_sum)


def _build_embedding(mean: FloatArray, square: FloatArray) -> FloatArray:
    spread = np.log(np.maximum(square - mean**2, 0) + 0.01) / 2
    return np.concatenate([mean, LOG_STD_WEIGHT * spread], axis=-1) / STYLE_DISTANCE_UNIT
