"""A dilated temporal convolution that classifies which feet bear weight."""

import torch
from torch import Tensor, nn
from torch.nn import functional

HEEL, BALL, ANKLE, KNEE, HIP, HAND = range(6)  # the points of each side
FPS = 30
SPEED_SCALE = 0.2  # body sizes per second; below it the compressed velocity is linear
HEIGHT_SCALE = 0.03  # body sizes; the same for heights
GROUND_RADIUS = 9  # frames in which the lowest point defines the local ground
# For each side: the position and velocity of 6 points, and the compressed velocity and two heights of 3.
_FEATURE_COUNT = 2 * (6 * 3 * 2 + 3 * 3 + 3 * 2)


class ContactNet(nn.Module):
    """Maps (batch, time, 2, 6, 3) world points in body sizes to (batch, time, 2) contact logits.

    The result does not depend on the position, the heading or the floor's height.
    """

    def __init__(self, width: int = 32, dilations: tuple[int, ...] = (1, 2, 4, 8, 2, 1)) -> None:
        super().__init__()
        self.input = nn.Conv1d(_FEATURE_COUNT, width, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(width, width, 3, padding=dilation, dilation=dilation), nn.ReLU(), nn.Conv1d(width, width, 1)
            )
            for dilation in dilations
        )
        self.output = nn.Conv1d(width, 2, 1)

    def forward(self, points: Tensor) -> Tensor:
        hidden = self.input(_compute_features(points).transpose(1, 2))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        logits: Tensor = self.output(functional.relu(hidden))
        return logits.transpose(1, 2)


def _compute_features(points: Tensor) -> Tensor:
    """Return (batch, time, features): positions and velocities in the hips' heading, and the heights of the feet."""
    left = functional.normalize((points[:, :, :1, HIP, ::2] - points[:, :, 1:, HIP, ::2]).unsqueeze(3), dim=-1)

    def rotate_to_heading(vectors: Tensor) -> Tensor:
        x, y, z = vectors.unbind(-1)
        return torch.stack([x * left[..., 0] + z * left[..., 1], y, z * left[..., 0] - x * left[..., 1]], -1)

    def compress_range(values: Tensor) -> Tensor:
        return values.sign() * (1 + values.abs()).log()

    steps = (points[:, 1:] - points[:, :-1]) * FPS
    velocities = rotate_to_heading((torch.cat([steps[:, :1], steps], 1) + torch.cat([steps, steps[:, -1:]], 1)) / 2)
    positions = rotate_to_heading(points - points[:, :, :, HIP : HIP + 1].mean(2, keepdim=True))
    heights = points[:, :, :, :KNEE, 1]
    lowest = heights.flatten(2).amin(2)
    # max_pool1d would fix the length of the exported graph.
    ground = -functional.max_pool2d(-lowest[:, None, None], (1, 2 * GROUND_RADIUS + 1), 1, (0, GROUND_RADIUS))[:, 0, 0]
    features = [
        2 * positions,
        velocities / 2,
        compress_range(velocities[:, :, :, :KNEE] / SPEED_SCALE),
        *(compress_range((heights - level[:, :, None, None]) / HEIGHT_SCALE) for level in (lowest, ground)),
    ]
    return torch.cat([feature.flatten(2) for feature in features], 2)
