"""The invertible layers of Glow (Kingma and Dhariwal 2018), for sequences shaped (batch, channels, time).

`forward` returns the output and the log-determinant split over its elements, in a shape that broadcasts to the
output. Summed over channels and time, that is the exact log |det J| of one sequence.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def apply_convolution(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute a length-preserving `conv1d` with kernel size 1 or 3 as one matrix product over the whole batch.

    onnxruntime convolves each window separately, which is slow for short windows. It optimises the transposes away.
    """
    x = x.mT
    if weight.shape[-1] == 3:
        padded = nn.functional.pad(x, (0, 0, 1, 1))
        x = torch.cat([padded[:, :-2], x, padded[:, 2:]], dim=-1)
    return nn.functional.linear(x, weight.mT.flatten(1), bias).mT


class MatmulConv1d(nn.Conv1d):
    def forward(self, x: Tensor) -> Tensor:
        return apply_convolution(x, self.weight, self.bias)


class FlowLayer(nn.Module):
    """A bijection that may depend on a (batch, conditions) tensor."""

    def forward(self, x: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def apply_inverse(self, y: Tensor, condition: Tensor) -> Tensor:
        raise NotImplementedError


class ActNorm(FlowLayer):
    """y = (x + shift) * exp(log_scale), for each channel."""

    def __init__(self, channels: int):
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(channels, 1))
        self.log_scale = nn.Parameter(torch.zeros(channels, 1))

    @torch.no_grad()
    def initialize_from_batch(self, x: Tensor) -> None:
        """Set the parameters so that the output for `x` has zero mean and unit standard deviation per channel."""
        self.shift.copy_(-x.mean(dim=(0, 2))[:, None])
        self.log_scale.copy_(-x.std(dim=(0, 2)).clamp(min=1e-4).log()[:, None])

    def forward(self, x: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        return (x + self.shift) * self.log_scale.exp(), self.log_scale

    def apply_inverse(self, y: Tensor, condition: Tensor) -> Tensor:
        return y * (-self.log_scale).exp() - self.shift


class InvertibleConv(FlowLayer):
    """The 1x1 convolution y = L U x, whose determinant is the product of U's diagonal.

    Only channels with the same entry in `groups` are mixed, so the log-determinant is separable by group.
    """

    below: Tensor

    def __init__(self, groups: Sequence[int]):
        super().__init__()
        group = torch.tensor(groups)
        self.register_buffer("below", (group[:, None] == group).float().tril(-1), persistent=False)
        self.factors = nn.Parameter(torch.zeros(len(groups), len(groups)))  # L below the diagonal, U above it
        self.log_scale = nn.Parameter(torch.zeros(len(groups), 1))

    def compute_weight(self) -> Tensor:
        eye = torch.eye(len(self.factors), dtype=self.factors.dtype, device=self.factors.device)
        return (self.factors * self.below + eye) @ (self.factors * self.below.T + eye * self.log_scale.exp())

    def forward(self, x: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        return apply_convolution(x, self.compute_weight()[..., None]), self.log_scale

    def apply_inverse(self, y: Tensor, condition: Tensor) -> Tensor:
        x: Tensor = torch.linalg.solve(self.compute_weight(), y)
        return x


class AffineCoupling(FlowLayer):
    """Shifts and scales one half of the channels by the output of `network` on the other half.

    `network` takes (unchanged half, condition) and returns the shifts and raw log-scales, stacked over channels.
    """

    MAX_LOG_SCALE = 3.0

    def __init__(self, channels: int, change_first: bool, network: nn.Module):
        super().__init__()
        self.sizes = [channels // 2, channels - channels // 2]
        self.change_first = change_first
        self.network = network

    def _split_and_predict(self, x: Tensor, condition: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        first, second = x.split_with_sizes(self.sizes, dim=1)
        kept, changed = (second, first) if self.change_first else (first, second)
        shift, raw_log_scale = self.network(kept, condition).chunk(2, dim=1)
        return kept, changed, shift, self.MAX_LOG_SCALE * torch.tanh(raw_log_scale / self.MAX_LOG_SCALE)

    def _join_halves(self, kept: Tensor, changed: Tensor) -> Tensor:
        return torch.cat([changed, kept] if self.change_first else [kept, changed], dim=1)

    def forward(self, x: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        kept, changed, shift, log_scale = self._split_and_predict(x, condition)
        return self._join_halves(kept, (changed + shift) * log_scale.exp()), self._join_halves(
            torch.zeros_like(kept), log_scale
        )

    def apply_inverse(self, y: Tensor, condition: Tensor) -> Tensor:
        kept, changed, shift, log_scale = self._split_and_predict(y, condition)
        return self._join_halves(kept, changed * (-log_scale).exp() - shift)


class Squeeze(FlowLayer):
    """Halves time and doubles channels: the means of frame pairs, followed by the detail coefficients.

    This is the Haar transform and one lifting step (the CDF 1/5 wavelet), with determinant one. The detail of smooth
    motion is close to zero, which speeds up training.
    """

    def forward(self, x: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        even, odd = x[..., 0::2], x[..., 1::2]
        means = (even + odd) / 2
        return torch.cat([means, odd - even - self._predict_detail(means)], dim=1), x.new_zeros(1, 1)

    def apply_inverse(self, y: Tensor, condition: Tensor) -> Tensor:
        means, detail = y.chunk(2, dim=1)
        half_step = (detail + self._predict_detail(means)) / 2
        return torch.stack([means - half_step, means + half_step], dim=-1).flatten(-2)

    @staticmethod
    def _predict_detail(means: Tensor) -> Tensor:
        differences = nn.functional.pad(means[..., 1:] - means[..., :-1], (2, 2), mode="replicate")
        return (
            19 * (differences[..., 1:-2] + differences[..., 2:-1]) - 3 * (differences[..., :-3] + differences[..., 3:])
        ) / 64
