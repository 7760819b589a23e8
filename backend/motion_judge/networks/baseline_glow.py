"""The baseline Glow of Choueb 2025, which operates on a flattened window of quaternions."""

import math

import torch
from torch import Tensor, nn

from motion_judge.networks.flow_layers import ActNorm, AffineCoupling, FlowLayer, InvertibleConv


class DenseCouplingNet(nn.Module):
    """Fully connected layers over the flattened conditioning half. The output layer is initialised to zero."""

    def __init__(self, values: int, hidden: int):
        super().__init__()
        output_layer = nn.Linear(hidden, 2 * values)
        for parameter in output_layer.parameters():
            nn.init.zeros_(parameter)
        self.layers = nn.Sequential(
            nn.Linear(values, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), output_layer
        )

    def forward(self, kept: Tensor, condition: Tensor) -> Tensor:
        output: Tensor = self.layers(kept.flatten(1))
        return output.unflatten(1, (-1, kept.shape[2]))


class FlattenedGlow(nn.Module):
    """The paper's two blocks of four flow steps.

    The 1x1 convolutions mix the channels of one frame. Mixing the whole window would add 230 million weights.
    """

    def __init__(self, channels: int, frames: int, steps: int = 8, hidden: int = 1024):
        super().__init__()
        layers: list[FlowLayer] = []
        for step in range(steps):
            coupling = AffineCoupling(channels, step % 2 == 0, DenseCouplingNet(channels // 2 * frames, hidden))
            layers += [ActNorm(channels), InvertibleConv([0] * channels), coupling]
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor, fit: bool = False) -> Tensor:
        """Return the (batch,) log-likelihood of (batch, channels, frames) `x`, in nats per dimension.

        With `fit`, the ActNorm layers are initialised from `x`.
        """
        log_det = torch.zeros_like(x)
        for layer in self.layers:
            if fit and isinstance(layer, ActNorm):
                layer.initialize_from_batch(x)
            x, layer_log_det = layer(x, x[:, :0, 0])
            log_det = log_det + layer_log_det
        return (log_det - (x * x + math.log(2 * math.pi)) / 2).mean(dim=(1, 2))
