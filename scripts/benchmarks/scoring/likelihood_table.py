"""Reproduces Table I and the t-SNE plot of Choueb et al. 2025, with their flattened model as a baseline."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.common.array_types import FloatArray
from motion_judge.inference.torch_engine import TorchEngine
from motion_judge.motion.clip import Clip
from motion_judge.networks.glow import Glow
from motion_judge.profiles.manifest import load_profile
from motion_judge.rig.features import WINDOW_LENGTH, compute_conditions, compute_flow_features, pad_features
from motion_judge.schema.config import Config
from motion_judge.scoring.scorer import score_clips
from motion_judge.training.flattened import build_quaternion_windows, load_flattened_glow
from scripts.benchmarks.common.tables import compute_fraction, print_table

FLOWS = ("real", "synthetic")
_COLOURS = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#555555")  # the Okabe-Ito palette


def _compute_sigma_fractions(sigmas: FloatArray) -> list[float]:
    """Return the fractions of `sigmas` that are below 2 and above 3."""
    return [compute_fraction(sigmas < 2), compute_fraction(sigmas > 3)]


def report_table(sets: Mapping[str, list[Clip]], profile: str, baseline_directory: Path | None) -> None:
    header = ["Motion (windows)", *(f"{flow}: {bound}" for flow in FLOWS for bound in ("under 2 sigma", "over 3"))]
    rows = []
    for name, clips in sets.items():
        windows = [window for clip in clips for window in score_clips([clip], profile=profile)[0].windows]
        sigmas = np.array([[window.real.sigma, window.synthetic.sigma] for window in windows])
        rows.append(
            [
                f"{name} ({len(windows)})",
                *_compute_sigma_fractions(sigmas[:, 0]),
                *_compute_sigma_fractions(sigmas[:, 1]),
            ]
        )
    print_table("Our flows, per cent", header, rows)
    if baseline_directory:
        models = [load_flattened_glow(baseline_directory / f"{flow}.safetensors") for flow in FLOWS]
        rows = []
        for name, clips in sets.items():
            quaternions = build_quaternion_windows(clips, Config())
            with torch.no_grad():
                baseline_sigmas = [
                    (torch.cat([model(batch) for batch in quaternions.split(128)]) - center).abs() / scale
                    for model, center, scale in models
                ]
            rows.append(
                [
                    f"{name} ({len(quaternions)})",
                    *_compute_sigma_fractions(baseline_sigmas[0].numpy()),
                    *_compute_sigma_fractions(baseline_sigmas[1].numpy()),
                ]
            )
        print_table("The paper's flattened flows, per cent", header, rows)


@torch.no_grad()
def draw_latents(sets: Mapping[str, list[Clip]], profile: str, output_path: Path) -> None:
    """Save a t-SNE plot of each clip's first window, embedded as the log mean square of its latents per level and
    channel.

    The raw latents are close to white noise in thousands of dimensions, where t-SNE finds no neighbourhood structure.
    """
    profile_directory, manifest = load_profile(profile)
    networks = TorchEngine(profile_directory, dict(manifest.networks.items()), "cpu").networks
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    inputs = []
    for set_index, clips in enumerate(sets.values()):
        for analysis in (analyze_clips([clip], Config())[0] for clip in clips[:: max(len(clips) // 150, 1)]):
            if isinstance(analysis, ClipAnalysis) and analysis.joint_motion.canonical and not analysis.is_pose:
                window = pad_features(
                    compute_flow_features(analysis.joint_motion.canonical.resample_poses(), analysis.part_mask)
                )[None, :WINDOW_LENGTH, : len(manifest.channels)]
                inputs.append(
                    (set_index, torch.tensor(window).mT, torch.tensor(compute_conditions(window, analysis.part_mask)))
                )
    set_indices = np.array([set_index for set_index, _, _ in inputs])
    for axes, flow in zip(figure.subplots(1, 2), FLOWS, strict=True):
        glow = networks[flow]
        assert isinstance(glow, Glow)
        embeddings = [
            torch.cat([(z * z).mean(dim=2)[0] for z, _ in glow.encode_windows(x, conditions)]).add(0.02).log()
            for _, x, conditions in inputs
        ]
        points = TSNE(random_state=0).fit_transform(torch.stack(embeddings).numpy())
        for set_index, name in enumerate(sets):
            axes.scatter(*points[set_indices == set_index].T, s=9, color=_COLOURS[set_index], label=name)
        axes.set(title=f"The {flow} flow", xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(sets), frameon=False)
    figure.savefig(output_path, dpi=90)
