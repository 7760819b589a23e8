"""Classifies the faults of each joint at each frame. Trained on faults injected into clean motion."""

import torch
from torch import Tensor, nn

from motion_judge.rig.features import CHANNELS, CONDITION_COUNT, SIGNALS


class DilatedConvNet(nn.Module):
    """Residual convolutions over time, with a dilation that doubles at each of the `depth` layers."""

    def __init__(self, inputs: int, hidden: int, outputs: int, depth: int):
        super().__init__()
        self.first = nn.Conv1d(inputs, hidden, 1)
        self.middle = nn.ModuleList(nn.Conv1d(hidden, hidden, 3, padding=2**i, dilation=2**i) for i in range(depth))
        self.last = nn.Conv1d(hidden, outputs, 1)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        hidden = torch.relu(_apply_as_conv2d(self.first, x[:, :, None]) + bias[:, :, None])
        for convolution in self.middle:
            hidden = hidden + torch.relu(_apply_as_conv2d(convolution, hidden))
        return _apply_as_conv2d(self.last, hidden)[:, :, 0]


def _apply_as_conv2d(layer: nn.Module, x: Tensor) -> Tensor:
    """Apply the Conv1d `layer` to (batch, channels, 1, time) `x`, since onnxruntime's 2D kernels are faster."""
    assert isinstance(layer, nn.Conv1d)
    dilation = layer.dilation[0]
    padding = 0, dilation * (layer.kernel_size[0] // 2)
    return nn.functional.conv2d(x, layer.weight[:, :, None], layer.bias, padding=padding, dilation=(1, dilation))


class FaultNet(nn.Module):
    """A timing branch and a pose branch.

    The timing branch is shared by all joints and reads only finite-difference norms, so it generalises across joints
    and rigs. The pose branch reads the whole pose without fine timing.
    """

    pick: Tensor
    is_step: Tensor

    def __init__(self, joint_hidden: int, pose_hidden: int):
        super().__init__()
        signal_channels = [f"{signal}.{axis}" for signal in SIGNALS for axis in "xyz"]
        self.register_buffer(
            "pick", torch.tensor([[float(a == b) for b in CHANNELS] for a in signal_channels]), persistent=False
        )
        is_step = torch.tensor([float("rotation" not in signal) for signal in SIGNALS])
        self.register_buffer("is_step", is_step[:, None, None], persistent=False)
        self.joint_bias = nn.Parameter(torch.zeros(len(SIGNALS), joint_hidden, 1))
        self.joints = DilatedConvNet(2 * 9, joint_hidden, 3, depth=4)
        self.pose_bias = nn.Linear(CONDITION_COUNT, pose_hidden)
        self.pose = DilatedConvNet(2 * len(CHANNELS), pose_hidden, len(SIGNALS), depth=4)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        """Return (batch, signals, FAULT_KINDS, time) logits for (batch, channels, time) `x`."""
        return torch.cat([self.compute_timing_logits(x), self.compute_pose_logits(x, condition)[:, :, None]], dim=2)

    def compute_timing_logits(self, x: Tensor) -> Tensor:
        vectors = (self.pick @ x).unflatten(1, (len(SIGNALS), 3))
        differences = [self.is_step * vectors + (1 - self.is_step) * _compute_difference(vectors, is_forward=False)]
        for order in range(4):
            differences.append(_compute_difference(differences[-1], is_forward=order % 2 == 0))
        squares = [(difference * difference).sum(dim=2) for difference in differences]
        log_norms = [(square + 1e-7).log() / 4 + 2 for square in squares]
        # The norms of two consecutive vectors and of their difference determine the angle between them.
        angle_features = [
            squares[i + 1] / (_sum_adjacent_frames(squares[i], is_forward=i % 2 == 0) + 1e-7) - 1 for i in range(4)
        ]
        joint_features = torch.stack([*log_norms, *angle_features], dim=2)
        features = torch.cat(
            [joint_features, joint_features.mean(dim=1, keepdim=True).expand_as(joint_features)], dim=2
        )
        bias = self.joint_bias.expand(x.shape[0], -1, -1, -1).flatten(0, 1)
        logits: Tensor = self.joints(features.flatten(0, 1), bias).unflatten(0, (x.shape[0], len(SIGNALS)))
        return logits

    def compute_pose_logits(self, x: Tensor, condition: Tensor) -> Tensor:
        features = torch.cat(
            [2 * x, 5 * (_compute_difference(x, is_forward=True) + _compute_difference(x, is_forward=False))], dim=1
        ).clamp(-6, 6)
        logits: Tensor = self.pose(features, self.pose_bias(condition)[..., None])
        return logits


def _pad_to_input_length(pairs: Tensor, is_forward: bool) -> Tensor:
    return torch.cat([pairs, pairs[..., -1:]] if is_forward else [pairs[..., :1], pairs], dim=-1)


def _compute_difference(x: Tensor, is_forward: bool) -> Tensor:
    """Return the forward or backward difference of `x` along time, padded to the length of `x`."""
    return _pad_to_input_length(x[..., 1:] - x[..., :-1], is_forward)


def _sum_adjacent_frames(x: Tensor, is_forward: bool) -> Tensor:
    """Return the sum of each pair of frames that `_compute_difference` subtracts."""
    return _pad_to_input_length(x[..., 1:] + x[..., :-1], is_forward)
