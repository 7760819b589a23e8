"""`python -m motion_judge.training.contacts DATA -o DIRECTORY` trains the contact network and exports it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.analysis.contact_points import compute_sole_points
from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.contacts.kinematic import detect_kinematic_contacts
from motion_judge.contacts.model import (
    CONTACT_MANIFEST,
    CONTACT_NETWORK,
    MIN_FRAMES,
    ContactManifest,
    compute_network_points,
)
from motion_judge.formats.registry import read_clips
from motion_judge.motion.resampling import get_resample_indices, interpolate_vectors, trim_clip
from motion_judge.networks.contact_classifier import ContactNet
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.schema.config import Config
from motion_judge.training.data.dataset import is_held_out
from motion_judge.training.model_export import round_weights_to_float16, write_network
from motion_judge.training.trainers.contact_classifier import WINDOW_FRAMES, train_contact_network

TRAINING_SETS = ("cmu", "cmu-full", "accad", "o3de", "rocketbox", "100style")  # the sets with clean feet
MAX_TAKE_S = 12  # keeps long takes from outweighing the variety of short ones
MIN_TAKE_FRAMES = 40


def read_training_analyses(directory: Path, max_take_count: int) -> Iterator[ClipAnalysis]:
    """Yield up to `max_take_count` evenly spaced takes of each training set, without the held-out performers."""
    for name in TRAINING_SETS:
        paths = [path for path in sorted((directory / name).rglob("*.bvh")) if not is_held_out(name, path.stem)]
        for path in paths[:: len(paths) // max_take_count + 1]:
            clips = [trim_clip(clip, 0, clip.first_frame + MAX_TAKE_S * clip.fps) for clip in read_clips(path)]
            yield from (analysis for analysis in analyze_clips(clips, Config()) if isinstance(analysis, ClipAnalysis))


def build_dataset(analyses: Iterable[ClipAnalysis]) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the concatenated points and labels at 30 fps, and the first and last frame of each frame's take."""
    points, labels, bounds, frame_count = [], [], [], 0
    for analysis in analyses:
        motion = analysis.joint_motion
        if not (motion.canonical and analysis.contacts) or analysis.ground_skip_reason or analysis.foot_skip_reason:
            continue
        indices = get_resample_indices(len(motion), motion.fps, MODEL_FPS)
        if len(indices) >= MIN_TAKE_FRAMES:
            points.append(compute_network_points(motion.canonical, compute_sole_points(motion.canonical)))
            labels.append(
                interpolate_vectors(to_float32(detect_kinematic_contacts(motion, analysis.contacts)), indices)
            )
            bounds.append(np.tile([frame_count, frame_count + len(indices) - 1], (len(indices), 1)))
            frame_count += len(indices)
    return to_float32(np.concatenate(points)), to_float32(np.concatenate(labels)), to_float32(np.concatenate(bounds))


def export_contact_model(directory: Path, network: ContactNet, record: dict[str, Any]) -> None:
    """Write `network` for both engines, and then its manifest with the training `record`."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / CONTACT_MANIFEST).unlink(missing_ok=True)
    round_weights_to_float16(network)
    shape = {1: torch.export.Dim("time", min=MIN_FRAMES)}
    write_network(directory / CONTACT_NETWORK, network, (torch.rand(1, WINDOW_FRAMES, 2, 6, 3),), (shape,))
    manifest = ContactManifest(network={}, training=record)
    (directory / CONTACT_MANIFEST).write_text(manifest.model_dump_json() + "\n", encoding="utf-8")


def main(
    data: Annotated[Path, typer.Argument(help=f"The directory with {', '.join(TRAINING_SETS)}.")],
    out: Annotated[Path, typer.Option("-o", "--out", help="The directory to write.")],
    takes: Annotated[int, typer.Option(help="The largest number of takes from one set.")] = 200,
    steps: int = 3300,
    batch_size: int = 16,
    seed: int = 0,
) -> None:
    """Train the contact network, on a GPU if there is one."""
    torch.manual_seed(seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    points, labels, bounds = (
        torch.from_numpy(values).to(device) for values in build_dataset(read_training_analyses(data, takes))
    )
    network = train_contact_network(points, labels, bounds, steps, batch_size)
    export_contact_model(out, network, {"frames": len(points), "steps": steps, "batch_size": batch_size, "seed": seed})


if __name__ == "__main__":
    typer.run(main)
