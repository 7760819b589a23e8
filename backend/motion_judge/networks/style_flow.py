"""The autoregressive style flow (Wen 2021): a frame's density, given the poses before it and the controls.

    log p(x_t | x_t-10 .. x_t-1, c_t-10 .. c_t) = log N(z_t; 0, I) + sum over layers of log |det J|

Poses are (batch, channels, time). The condition is (batch, channels + controls + 1, HISTORY_LENGTH + time): poses,
controls and the noise level of those poses, starting `HISTORY_LENGTH` frames earlier. The output at a frame does not
depend on the condition's pose at that frame or later.
"""

import math
from typing import Self

import torch
from torch import Tensor, nn

from motion_judge.networks.flow_layers import ActNorm, AffineCoupling, FlowLayer, InvertibleConv
from motion_judge.rig.features import HISTORY_LENGTH


def _unfold_history(sequence: Tensor) -> Tensor:
    """Convert (batch, HISTORY_LENGTH + time, features) to the (batch, time, HISTORY_LENGTH, features) histories."""
    return sequence[:, :-1].unfold(1, HISTORY_LENGTH, 1).transpose(2, 3)


class ExtrapolationLayer(FlowLayer):
    """Subtracts a linear prediction from each channel's history and scales the residual, both by the noise level.

    This builds in the smoothness of motion, which shortens training.
    """

    def __init__(self, channels: int):
        super().__init__()
        self.channels = channels
        self.weights = nn.Parameter(torch.zeros(3, channels, 4))  # quadratic in the noise level

    def _predict_shift_and_scale(self, condition: Tensor) -> tuple[Tensor, Tensor]:
        poses, noise_level = condition[:, : self.channels], condition[:, -1:, :1]
        previous, lag_two, lag_five = (poses[..., HISTORY_LENGTH - lag : -lag] for lag in (1, 2, 5))
        weights = self.weights[0] + noise_level * (self.weights[1] + noise_level * self.weights[2])
        pose_gain, velocity_gain, trend_gain, scale = (3 * weights).split(1, dim=2)
        prediction = (
            (0.85 - 0.2 * noise_level + pose_gain) * previous
            + velocity_gain * (previous - lag_two)
            + trend_gain * (previous - lag_five)
        )
        return prediction, 1.2 - noise_level + scale

    def forward(self, x: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        prediction, log_scale = self._predict_shift_and_scale(condition)
        return (x - prediction) * log_scale.exp(), log_scale

    def apply_inverse(self, y: Tensor, condition: Tensor) -> Tensor:
        prediction, log_scale = self._predict_shift_and_scale(condition)
        return y * (-log_scale).exp() + prediction


class HistoryAttention(nn.Module):
    """A Transformer layer in which the current frame attends to the `HISTORY_LENGTH` frames before it."""

    HEAD_COUNT = 4

    def __init__(self, width: int):
        super().__init__()
        self.query, self.key_value, self.out = (nn.Linear(width, n * width) for n in (1, 2, 1))
        self.ages = nn.Parameter(torch.linspace(-3, 0, HISTORY_LENGTH) * torch.linspace(0, 2, self.HEAD_COUNT)[:, None])
        self.norm = nn.LayerNorm(width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * width // 2), nn.ReLU(), nn.Linear(3 * width // 2, width)
        )

    def forward(self, present: Tensor, history: Tensor) -> Tensor:
        frame_count = present.shape[1]
        query, key, value = (
            projection.unflatten(2, (self.HEAD_COUNT, -1)).transpose(1, 2)
            for projection in (self.query(self.norm(present)), *self.key_value(history).chunk(2, dim=2))
        )
        bias = self.ages[:, None]
        if frame_count > 1:  # banded mask: query t attends to tokens t to t + HISTORY_LENGTH - 1
            relative_index = (
                torch.arange(frame_count + HISTORY_LENGTH - 1, device=history.device)
                - torch.arange(frame_count, device=history.device)[:, None]
            )
            bias = self.ages[:, relative_index.clamp(0, HISTORY_LENGTH - 1)] - 1e4 * (
                (relative_index < 0) | (relative_index >= HISTORY_LENGTH)
            )
        attended = (query @ key.transpose(2, 3) * query.shape[3] ** -0.5 + bias).softmax(dim=3) @ value
        present = present + self.out(attended.transpose(1, 2).flatten(2))
        output: Tensor = present + self.feed(present)
        return output


class TransformerContext(nn.Module):
    def __init__(self, tokens: int, width: int):
        super().__init__()
        self.embed = nn.Linear(tokens, width)
        self.layers = nn.ModuleList(HistoryAttention(width) for _ in range(2))

    def forward(self, present: Tensor, frames: Tensor) -> Tensor:
        past = self.embed(frames[:, :-1])
        for layer in self.layers:
            present = layer(present, past)
        return present


class LstmContext(nn.Module):
    """Two LSTM layers that read the `HISTORY_LENGTH` preceding frames and then the current one."""

    def __init__(self, tokens: int, width: int):
        super().__init__()
        self.embed = nn.Linear(tokens, width)
        self.lstm = nn.LSTM(width, width, 2, batch_first=True)

    def forward(self, present: Tensor, frames: Tensor) -> Tensor:
        sequences = torch.cat([_unfold_history(self.embed(frames)), present[:, :, None]], dim=2).flatten(0, 1)
        output: Tensor = present + self.lstm(sequences)[0][:, -1].reshape(present.shape)
        return output


class DenseContext(nn.Module):
    """Two residual dense blocks over the concatenated `HISTORY_LENGTH` preceding frames."""

    def __init__(self, tokens: int, width: int):
        super().__init__()
        self.embed = nn.Linear(tokens, width // 2)
        self.past = nn.Conv1d(width // 2, width, HISTORY_LENGTH)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)) for _ in range(2)
        )

    def forward(self, present: Tensor, frames: Tensor) -> Tensor:
        present = present + self.past(self.embed(frames[:, :-1]).transpose(1, 2)).transpose(1, 2)
        for layer in self.layers:
            present = present + layer(present)
        return present


CONTEXT_NETWORKS = {"none": DenseContext, "lstm": LstmContext, "transformer": TransformerContext}


class StyleCouplingNet(nn.Module):
    """The context network `CONTEXT_NETWORKS[setting]`, followed by a zero-initialised linear layer."""

    def __init__(self, channels: int, controls: int, setting: str, width: int):
        super().__init__()
        self.channels = channels
        self.present = nn.Linear(channels // 2 + channels + controls + 1, width)
        self.context = CONTEXT_NETWORKS[setting](channels + controls + 1, width)
        self.last = nn.Linear(width, channels)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, kept: Tensor, condition: Tensor) -> Tensor:
        frames = condition.transpose(1, 2).clamp(-6, 6)  # keeps outliers finite
        current_inputs = kept.transpose(1, 2).clamp(-6, 6), frames[:, HISTORY_LENGTH - 1 : -1, : self.channels]
        present = self.present(torch.cat([*current_inputs, frames[:, HISTORY_LENGTH:, self.channels :]], dim=2))
        output: Tensor = self.last(self.context(present, frames)).transpose(1, 2)
        return output


class StyleFlow(nn.Module):
    """The encoder. Returns (batch, channels + 1, time): the latents, with the log-density as the last channel."""

    def __init__(self, channels: int, controls: int, setting: str, steps: int, width: int):
        super().__init__()
        layers: list[FlowLayer] = [ExtrapolationLayer(channels)]
        for step in range(steps):
            coupling = AffineCoupling(channels, step % 2 == 0, StyleCouplingNet(channels, controls, setting, width))
            layers += [ActNorm(channels), InvertibleConv([0] * channels), coupling]
        self.stack = layers
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        log_det = x.new_zeros(1, 1)
        for layer in self.stack:
            x, layer_log_det = layer(x, condition)
            log_det = log_det + layer_log_det
        return torch.cat([x, (log_det - (x * x + math.log(2 * math.pi)) / 2).sum(dim=1, keepdim=True)], dim=1)


class StyleDecoder(StyleFlow):
    """The inverse flow, from latents to poses. ONNX has no linear solver, so `eval` inverts the 1x1 convolutions."""

    unmixing: Tensor

    def train(self, mode: bool = True) -> Self:
        weights = [layer.compute_weight().detach() for layer in self.stack if isinstance(layer, InvertibleConv)]
        self.register_buffer("unmixing", torch.linalg.inv(torch.stack(weights)).contiguous(), persistent=False)
        return super().train(mode)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        inverse_weights = list(self.unmixing)
        for layer in reversed(self.stack):
            x = inverse_weights.pop() @ x if isinstance(layer, InvertibleConv) else layer.apply_inverse(x, condition)
        return x


STYLE_NETWORKS = {"style-encoder": StyleFlow, "style-decoder": StyleDecoder}
