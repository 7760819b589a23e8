"""Measures whether the style flow improves fault detection, or fills a freeze better than `fix`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.fixes.request import FixRequest
from motion_judge.motion.clip import Clip
from motion_judge.motion.filters import smoothstep
from motion_judge.motion.resampling import resample_clip
from motion_judge.schema.config import Config
from motion_judge.scoring.scorer import score_clips
from motion_judge.style.decomposition import decompose_clips, validate_style_clip
from motion_judge.style.latent_style import WARMUP_FRAME_COUNT, compute_gait_basis, fit_latent_style
from motion_judge.style.model import StyleModel
from scripts.benchmarks.common.clips import DEVELOPMENT_STUDIOS, extract_excerpts, read_studio_clips
from scripts.benchmarks.common.tables import compute_fraction, print_table
from scripts.benchmarks.common.trials import inject_seeded_fault, run_trials
from testkit.fault_injection import FAULTS

_DETECTION_HISTORY_NOISE = -0.8  # the noise level at which the flow is most sensitive to a jump


def report_downstream_tasks(data_directory: Path) -> None:
    studios = (extract_excerpts(list(read_studio_clips(data_directory, studio)), 20) for studio in DEVELOPMENT_STUDIOS)
    clips = [replace(resample_clip(clip, 30), frame_step=1) for studio in studios for clip in studio]
    _report_detection(clips)
    errors = np.degrees(np.mean(list(_measure_fill_errors(clips)), axis=0))
    print("\nA filled freeze's mean error in degrees: frozen {:.1f}, by fix {:.1f}, by the flow {:.1f}".format(*errors))


def _report_detection(clips: list[Clip]) -> None:
    """Print the flow's fault detection rate, at a threshold that 5% of the clean excerpts exceed."""
    flow = StyleModel(history_noise=_DETECTION_HISTORY_NOISE)

    def compute_anomaly_scores(clip: Clip) -> FloatArray:
        (decomposed,) = decompose_clips([validate_style_clip(clip, None)])
        return -flow.encode_poses(decomposed.poses, decomposed.model_trajectory.compute_controls())[1]

    clean_scores = [compute_anomaly_scores(clip) for clip in clips]
    threshold = np.percentile([scores[3:].max() for scores in clean_scores], 95)
    rows: dict[str, list[list[float]]] = {kind: [] for kind in FAULTS}
    for clip, clean_score in zip(clips, clean_scores, strict=True):
        for trial in run_trials([clip], lambda version: score_clips([version])[0]):
            frames = slice(trial.corrupted.start, trial.corrupted.end + 1)
            heats = [max(result.heat["body"][frames]) for result in (trial.clean_result, trial.result)]
            rows[trial.kind].append(
                [
                    *heats,
                    float(clean_score[frames].max()),
                    float(compute_anomaly_scores(trial.corrupted.clip)[frames].max()),
                    bool(trial.true_positives),
                ]
            )
    table = []
    for kind, kind_rows in rows.items():
        values = np.array(kind_rows)
        aurocs = [
            float(roc_auc_score([0, 1] * len(kind_rows), values[:, column : column + 2].ravel())) for column in (0, 2)
        ]
        is_flow_only = (values[:, 4] == 0) & (values[:, 3] > threshold) & (values[:, 2] <= threshold)
        table.append([kind, *aurocs, compute_fraction(values[:, 4]), compute_fraction(is_flow_only)])
    table.append(["mean", *np.array([row[1:] for row in table]).mean(axis=0).tolist()])
    header = ["Fault, at full and half size", "AUROC of heat", "Of the flow", "Found", "Found by the flow alone"]
    print_table("The flow as a fault detector, per cent", header, table)


def _measure_fill_errors(clips: list[Clip]) -> Iterator[list[float]]:
    """Yield the mean pose error in the gap, in radians, of the frozen clip, the fixed clip and the flow's sample.

    The flow is conditioned on the fixed clip's trajectory and contacts, and is blended into it at the end of the gap.
    """
    flow = StyleModel()
    for index, clip in enumerate(clips):
        fault = inject_seeded_fault(clip, index, "freeze", 1.0)
        fixed = fix_clip(fault.clip, Config(), FixRequest.model_validate({"checks": ["freeze"]}))
        with suppress(JudgeError):
            clean, frozen, filled = decompose_clips(
                [validate_style_clip(version, None) for version in (clip, fault.clip, fixed.clip)]
            )
            latent_style, gap = fit_latent_style(filled, flow), slice(fault.start, fault.end + 1)
            latents, blend_weights = latent_style.latents[WARMUP_FRAME_COUNT:].copy(), np.zeros(len(clip))
            latents[gap] = (compute_gait_basis(filled.model_trajectory) @ latent_style.coefficients)[gap]
            blend_weights[gap] = smoothstep(np.linspace(3, 0, gap.stop - gap.start).clip(0, 1))
            sampled = flow.decode_latents(
                latents, filled.model_trajectory.compute_controls(), filled.poses, blend_weights
            )
            yield [float(np.abs(poses - clean.poses)[gap].mean()) for poses in (frozen.poses, filled.poses, sampled)]
