"""Times the networks against networks of the papers' sizes in eager torch, on one core."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import nn

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.fmd.embedder import ClipEmbedder
from motion_judge.fmd.encoder import DEFAULT_WINDOW, compute_window_layout
from motion_judge.fmd.features import compute_humanoid_features
from motion_judge.inference.engine import Engine, load_engine
from motion_judge.inference.predictions import start_predictions
from motion_judge.motion.clip import Clip
from motion_judge.networks.baseline_glow import FlattenedGlow
from motion_judge.profiles.manifest import load_profile
from motion_judge.rig.features import WINDOW_LENGTH
from motion_judge.schema.config import Config
from motion_judge.training.flattened import build_quaternion_windows
from scripts.benchmarks.speed.timing import measure_min_cpu_seconds, print_speedup


def analyze_clip(clip: Clip) -> ClipAnalysis:
    analysis = analyze_clips([clip], Config())[0]
    assert isinstance(analysis, ClipAnalysis)
    return analysis


@torch.inference_mode()
def report_models(clips: dict[str, Clip]) -> None:
    """Time scoring and FMD inference for each of `clips`.

    The product's time includes feature extraction and half-overlapping windows. The baselines get precomputed windows.
    """
    torch.set_num_threads(1)
    embedder = ClipEmbedder(device="cpu")
    for name, clip in clips.items():
        analysis, windows = analyze_clip(clip), build_quaternion_windows([clip], Config())[: len(clip) // WINDOW_LENGTH]
        glows = [FlattenedGlow(windows.shape[1], WINDOW_LENGTH).eval() for _ in range(2)]
        seconds = measure_min_cpu_seconds(partial(run_inference, [analysis], load_engine("humanoid", "cpu")))
        print_speedup(
            f"All learned scoring, {name}", seconds, "The paper's two Glows", _time_eager_networks(glows, windows)
        )
        poses = embedder.resample_poses(analysis)
        features = torch.tensor(compute_humanoid_features(poses[1], "full"))
        windows = torch.stack(
            [
                features[start : start + DEFAULT_WINDOW]
                for start in compute_window_layout(len(features), DEFAULT_WINDOW)[0]
            ]
        )
        layer = nn.TransformerEncoderLayer(256, 8, 512, batch_first=True)
        baseline = nn.Sequential(nn.Linear(features.shape[1], 256), nn.TransformerEncoder(layer, 8)).eval()
        seconds = measure_min_cpu_seconds(partial(embedder.embed_poses, "", *poses))
        print_speedup(
            f"FMD encoding, {name}", seconds, "8 layers, 8 heads, width 256", _time_eager_networks([baseline], windows)
        )


def run_inference(analyses: Sequence[ClipAnalysis], engine: Engine) -> None:
    with start_predictions(analyses, load_profile("humanoid")[1], engine) as pending_predictions:
        for wait_for_predictions in filter(None, pending_predictions):
            wait_for_predictions(lambda _: None)


def _time_eager_networks(networks: Sequence[nn.Module], windows: torch.Tensor) -> float:
    return measure_min_cpu_seconds(lambda: [network(batch) for network in networks for batch in windows.split(32)], 3)
