"""`python -m motion_judge.training.style DATA -o DIRECTORY` trains the style flow and exports it for both engines."""

from pathlib import Path
from typing import Annotated

import torch
import typer

from motion_judge.networks.style_flow import CONTEXT_NETWORKS, StyleDecoder, StyleFlow
from motion_judge.rig.features import HISTORY_LENGTH
from motion_judge.style.model import (
    CHUNK_FRAMES,
    HISTORY_NOISE_LEVEL,
    STYLE_DECODER,
    STYLE_ENCODER,
    STYLE_MANIFEST,
    StyleManifest,
)
from motion_judge.style.pose_features import STYLE_CHANNELS
from motion_judge.style.trajectory import CONTROL_CHANNELS
from motion_judge.training.data.style_dataset import load_segments
from motion_judge.training.model_export import round_weights_to_float16, write_network
from motion_judge.training.trainers.style_flow import (
    ExcerptSampler,
    compute_held_out_nll,
    get_network_arguments,
    train_style_flow,
)


def export_style_model(directory: Path, manifest: StyleManifest, flow: StyleFlow) -> None:
    """Write `flow` and `manifest` to `directory`. The encoder takes batches of chunks, and the decoder of frames."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / STYLE_MANIFEST).unlink(missing_ok=True)
    decoder = StyleDecoder(**manifest.network)
    decoder.load_state_dict(flow.state_dict())
    batch = {0: torch.export.Dim("batch")}
    for name, network, frame_count in ((STYLE_ENCODER, flow, CHUNK_FRAMES), (STYLE_DECODER, decoder, 1)):
        poses = torch.zeros(3, len(STYLE_CHANNELS), frame_count)
        condition = torch.zeros(3, len(STYLE_CHANNELS) + len(CONTROL_CHANNELS) + 1, HISTORY_LENGTH + frame_count)
        write_network(directory / name, network, (poses, condition), (batch, batch))
    (directory / STYLE_MANIFEST).write_text(manifest.model_dump_json() + "\n", encoding="utf-8")


def main(
    data: Annotated[Path, typer.Argument(help="The directory with cmu, cmu-daz, accad and o3de.")],
    out: Annotated[Path, typer.Option("-o", "--out", help="The directory to write.")],
    run: Annotated[Path, typer.Option(help="Checkpoint directory, for resuming.")] = Path("runs/style"),
    setting: Annotated[str, typer.Option(metavar="|".join(CONTEXT_NETWORKS), help="The context network.")] = "none",
    steps: int = 4000,
    seed: int = 0,
) -> None:
    """Train the autoregressive style flow, without labels."""
    if setting not in CONTEXT_NETWORKS:
        raise typer.BadParameter(f"choose one of {', '.join(CONTEXT_NETWORKS)}.", param_hint="--setting")
    run.mkdir(parents=True, exist_ok=True)
    segments = load_segments(data, run / "segments.npz")
    sampler = ExcerptSampler([segment for segment in segments if not segment.held_out])
    held_out_sampler = ExcerptSampler(
        [segment for segment in segments if segment.held_out], (sampler.mean, sampler.scale)
    )
    flow = train_style_flow(
        sampler, get_network_arguments(setting), steps, seed, run / f"{setting}-{steps}-{seed}.safetensors"
    )
    round_weights_to_float16(flow)
    record = {
        "steps": steps,
        "seed": seed,
        "held_out_nats": round(compute_held_out_nll(flow, held_out_sampler, HISTORY_NOISE_LEVEL), 4),
    }
    typer.echo(record)
    mean, scale = sampler.mean.tolist(), sampler.scale.tolist()
    export_style_model(
        out, StyleManifest(network=get_network_arguments(setting), mean=mean, scale=scale, training=record), flow
    )


if __name__ == "__main__":
    typer.run(main)
