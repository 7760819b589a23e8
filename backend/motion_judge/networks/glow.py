"""Conditional Glow over windows of motion (Choueb 2025), convolutional in time.

    log p(x | c) = log N(z; 0, I) + sum over layers of log |det J|

Layers are local in limb and time, so every term of that sum is attributed to one limb and a few frames.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from motion_judge.networks.flow_layers import ActNorm, AffineCoupling, FlowLayer, InvertibleConv, MatmulConv1d, Squeeze


class CouplingNet(nn.Module):
    """Three convolutions over the conditioning half and its differences. The output layer is initialised to zero."""

    def __init__(self, kept: int, changed: int, conditions: int, hidden: int):
        super().__init__()
        self.first = MatmulConv1d(3 * kept, hidden, 1)
        self.conditioning = nn.Linear(conditions, hidden)
        self.middle = MatmulConv1d(hidden, hidden, 3)
        self.last = MatmulConv1d(hidden, 2 * changed, 1)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, kept: Tensor, condition: Tensor) -> Tensor:
        differences = nn.functional.pad(2 * (kept[..., 1:] - kept[..., :-1]), (1, 1), mode="replicate")
        # The clamp keeps outliers finite.
        features = torch.cat([kept, differences[..., :-1], differences[..., 1:]], dim=1).clamp(-8, 8)
        hidden = torch.relu(self.first(features) + self.conditioning(condition)[..., None])
        output: Tensor = self.last(torch.relu(self.middle(hidden)) + hidden)
        return output


def build_flow_steps(groups: Sequence[int], count: int, conditions: int, hidden: int) -> list[FlowLayer]:
    """Return `count` steps of ActNorm, 1x1 convolution and coupling.

    The couplings alternate between the channel halves, and the last one transforms the second half.
    """
    layers: list[FlowLayer] = []
    half_sizes = len(groups) // 2, len(groups) - len(groups) // 2
    for step in range(count):
        change_first = (count - step) % 2 == 0
        kept, changed = half_sizes[::-1] if change_first else half_sizes
        coupling = AffineCoupling(len(groups), change_first, CouplingNet(kept, changed, conditions, hidden))
        layers += [ActNorm(len(groups)), InvertibleConv(groups), coupling]
    return layers


class Glow(nn.Module):
    """Multi-scale flow: each level halves time and factors out its detail as a latent. The last stage models poses."""

    limb_of: Tensor

    def __init__(self, limbs: Sequence[int], conditions: int, steps: Sequence[int], hidden: int):
        """`limbs` is the limb index of each channel. `steps` is the step count of each level, then of the last stage.

        With n levels, the window length must be a multiple of 2 ** n, and at least twice that.
        """
        super().__init__()
        self.stages = [
            [Squeeze(), *build_flow_steps([*limbs, *limbs], count, conditions, hidden)] for count in steps[:-1]
        ]
        self.stages.append(build_flow_steps(limbs, steps[-1], conditions, hidden))
        self.layers = nn.ModuleList(layer for stage in self.stages for layer in stage)
        self.channels = len(limbs)
        self.register_buffer("limb_of", nn.functional.one_hot(torch.tensor(limbs)).T.float(), persistent=False)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        """Return the (batch, limbs, time) log-density of (batch, channels, time) `x`. It sums to the log-likelihood."""
        density = torch.zeros(1, dtype=x.dtype, device=x.device)
        for level, (z, log_det) in reversed(list(enumerate(self.encode_windows(x, condition)))):
            halves = log_det.split(self.channels, dim=1)
            density = density + self.limb_of @ (sum(halves) - (z * z + math.log(2 * math.pi)) / 2)
            if level < len(self.stages) - 1:
                density = torch.stack([density, density], dim=-1).flatten(-2) / 2
        return density

    def encode_windows(self, x: Tensor, condition: Tensor, fit: bool = False) -> list[tuple[Tensor, Tensor]]:
        """Return the latent and the log-determinant terms of each stage, finest first.

        With `fit`, the ActNorm layers are initialised from `x`.
        """
        encoded = []
        for stage in self.stages:
            log_dets = []
            for layer in stage:
                if fit and isinstance(layer, ActNorm):
                    layer.initialize_from_batch(x)
                x, layer_log_det = layer(x, condition)
                log_dets.append(layer_log_det)
            log_det = sum(sorted(log_dets, key=Tensor.dim), x.new_zeros(1, 1))  # constants first, for folding at export
            encoded.append((x[:, -self.channels :], log_det))
            x = x[:, : self.channels]
        return encoded

    def decode_latents(self, latents: Sequence[Tensor], condition: Tensor) -> Tensor:
        """Return the (batch, channels, time) windows that encode to `latents`."""
        x = latents[-1][:, :0]
        for stage, z in zip(reversed(self.stages), reversed(latents), strict=True):
            x = torch.cat([x, z], dim=1)
            for layer in reversed(stage):
                x = layer.apply_inverse(x, condition)
        return x
