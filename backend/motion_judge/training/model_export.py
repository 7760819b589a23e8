"""Exports trained networks as a profile for the ONNX and torch engines."""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from safetensors.torch import save
from torch import Tensor, nn

from motion_judge.fmd.encoder import ENCODER_MANIFEST, MAX_WINDOW, MIN_WINDOW, EncoderManifest, EncoderName
from motion_judge.inference.engine import INPUT_NAMES
from motion_judge.profiles.manifest import MANIFEST_NAME, Manifest, ModelName
from motion_judge.rig.features import CHANNELS, CONDITION_COUNT, WINDOW_LENGTH


@torch.no_grad()
def round_weights_to_float16(network: nn.Module) -> None:
    """Round the parameters of `network` in place to the stored precision, so that calibration sees the same weights."""
    for parameter in network.parameters():
        parameter.copy_(parameter.half())


def export_profile(directory: Path, manifest: Manifest, networks: Mapping[ModelName, nn.Module]) -> None:
    """Write `networks` and `manifest` to `directory`.

    The manifest is written last, so that an incomplete directory does not load as a profile.
    """
    directory.mkdir(parents=True, exist_ok=True)
    (directory / MANIFEST_NAME).unlink(missing_ok=True)
    batch, eighths = torch.export.Dim("batch"), torch.export.Dim("eighths", min=2, max=WINDOW_LENGTH // 8)
    flow_channel_count = len(manifest.creature.channel_joints if manifest.creature else manifest.channels)
    for name, network in networks.items():
        channel_count = len(CHANNELS) if name == "faults" else flow_channel_count
        inputs = torch.zeros(3, channel_count, WINDOW_LENGTH), torch.zeros(3, CONDITION_COUNT)
        write_network(directory / name, network, inputs, ({0: batch, 2: 8 * eighths}, {0: batch}))
    (directory / MANIFEST_NAME).write_text(manifest.model_dump_json() + "\n", encoding="utf-8")


def export_encoders(profile: Path, manifest: EncoderManifest, encoders: Mapping[EncoderName, nn.Module]) -> None:
    """Write the FMD `encoders` and their `manifest` to a subdirectory of `profile`.

    They are versioned separately, so that FMD values remain comparable when the flows are retrained.
    """
    path = profile / ENCODER_MANIFEST
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    shape = {0: torch.export.Dim("batch"), 1: torch.export.Dim("time", min=MIN_WINDOW, max=MAX_WINDOW)}
    for name, encoder in encoders.items():
        write_network(path.parent / name, encoder, (torch.zeros(3, 32, manifest.networks[name]["channels"]),), (shape,))
    path.write_text(manifest.model_dump_json() + "\n", encoding="utf-8")


def write_network(
    stem: Path, network: nn.Module, inputs: tuple[Tensor, ...], shapes: tuple[dict[int, Any], ...]
) -> None:
    """Write `network` as `stem`.safetensors in float16 and as `stem`.onnx.

    `inputs` are example tensors for tracing, and `shapes` gives the dynamic axes of each.
    """
    network.cpu().eval()
    weights = {key: value.half() for key, value in network.state_dict().items()}
    stem.with_suffix(".safetensors").write_bytes(save(weights))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            inputs,
            input_names=INPUT_NAMES[: len(inputs)],
            dynamic_shapes=shapes,
            dynamo=True,
            verbose=False,
        )
    assert program
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    for element in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del element.metadata_props[:]  # stack traces that contain file paths of the exporting machine
    write_optimized_graph(model, stem.with_suffix(".onnx"))


def write_optimized_graph(model: onnx.ModelProto, path: Path) -> None:
    """Write `model` after the optimisations that hold on any CPU. Doing them now halves the time to load it."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    optimized = onnx.load(path)
    del optimized.opset_import[:]  # onnxruntime lists all of its domains, in versions that an older release rejects
    optimized.opset_import.extend(model.opset_import)
    onnx.save(optimized, path)
