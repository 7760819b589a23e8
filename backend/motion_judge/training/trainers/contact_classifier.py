"""Trains the contact network: the labels come from clean motion, and the inputs are corrupted copies of it."""

import torch
from torch import Tensor
from torch.nn import functional

from motion_judge.networks.contact_classifier import ANKLE, FPS, HIP, KNEE, ContactNet

WINDOW_FRAMES = 64
LEARNING_RATE = 3e-3
CLEAN_FRACTION = 0.25  # of windows
# The upper bound of each corruption. Lengths are in body sizes.
MAX_TIME_SCALE = 0.4  # natural logarithm of the playback speed
MAX_DRIFT_SPEED = 1.2  # per second
MAX_TRAVEL_ERROR = 0.9  # fraction of the hips' horizontal velocity
MAX_LEG_ERROR = 0.3  # fraction of the legs' horizontal extent
MAX_FOOT_SLIDE = 0.12
MAX_FOOT_HEIGHT_ERROR = 0.05
MAX_SOLE_ERROR = 0.06  # of heel and ball against the ankle, as from a wrong foot rotation
MAX_BODY_HEIGHT_ERROR = 0.1
MAX_TILT = 0.2  # radians, about the hips
MAX_ROOT_NOISE = 0.03
MAX_JITTER = 0.008


def sample_windows(points: Tensor, labels: Tensor, bounds: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return `count` windows of the concatenated takes, at random speeds and mirrored at random.

    `bounds` is the (frames, 2) first and last frame of each frame's take. A take that is too short plays slower.
    """
    first, last = bounds[torch.randint(len(points), (count,), device=points.device)].T.unsqueeze(2)
    speeds = (MAX_TIME_SCALE * (2 * torch.rand_like(first) - 1)).exp()
    lengths = torch.minimum(speeds * WINDOW_FRAMES, last - first)
    times = first + torch.rand_like(first) * (last - first - lengths)
    times = times + lengths * torch.arange(WINDOW_FRAMES, device=points.device) / WINDOW_FRAMES
    indices = times.long().clamp(max=len(points) - 2)
    windows = torch.lerp(points[indices], points[indices + 1], (times - indices)[..., None, None, None])
    targets = torch.lerp(labels[indices], labels[indices + 1], (times - indices)[..., None])
    half = count // 2
    windows[:half] = windows[:half].flip(2) * windows.new_tensor([-1, 1, 1])
    targets[:half] = targets[:half].flip(2)
    return windows, targets


def corrupt_windows(windows: Tensor) -> Tensor:
    """Return (batch, time, 2, 6, 3) `windows` with the faults of retargeted, generated and markerless motion."""
    count, frame_count, device = len(windows), windows.shape[1], windows.device
    is_corrupted = torch.rand(count, 1, 1, 1, 1, device=device) > CLEAN_FRACTION
    horizontal, vertical = windows.new_tensor([1, 0, 1]), windows.new_tensor([0, 1, 0])

    def draw_amplitudes(maximum: float) -> Tensor:
        """Return one signed amplitude per window; half are 0."""
        uniform = torch.rand(2, count, 1, 1, 1, 1, device=device)
        return maximum * (2 * uniform[0] - 1) * (uniform[1] < 0.5) * is_corrupted

    def draw_noise(knot_count: int, side_count: int = 1, point_count: int = 1) -> Tensor:
        knots = torch.randn(count, side_count * point_count * 3, knot_count, device=device)
        curves = functional.interpolate(knots, frame_count, mode="linear", align_corners=True)
        return curves.transpose(1, 2).reshape(count, frame_count, side_count, point_count, 3)

    padded = torch.cat([2 * windows[:, :1] - windows[:, 1:2], windows, 2 * windows[:, -1:] - windows[:, -2:-1]], 1)
    windows = torch.lerp(windows, (padded[:, :-2] + windows + padded[:, 2:]) / 3, draw_amplitudes(1).abs())
    hips = windows[:, :, :, HIP : HIP + 1].mean(2, keepdim=True)
    leg_weights = windows.new_tensor([1, 1, 1, 0.5, 0, 0])[:, None]
    windows = windows + draw_amplitudes(MAX_LEG_ERROR) * (windows - hips) * horizontal * leg_weights
    tilts = (draw_amplitudes(MAX_TILT) * draw_noise(4)).expand_as(windows)
    windows = windows + torch.linalg.cross(tilts, windows - hips)
    windows = windows + draw_amplitudes(MAX_TRAVEL_ERROR) * (hips - hips[:, :1]) * horizontal
    drift = draw_amplitudes(MAX_DRIFT_SPEED) * draw_noise(2) + draw_amplitudes(MAX_DRIFT_SPEED / 2) * draw_noise(8)
    windows = windows + drift.cumsum(1) / FPS * horizontal
    windows = windows + draw_amplitudes(MAX_BODY_HEIGHT_ERROR) * draw_noise(6) * vertical
    for knot_count, scale in ((5, 1.0), (14, 0.4)):
        amplitudes = draw_amplitudes(MAX_FOOT_SLIDE) * horizontal + draw_amplitudes(MAX_FOOT_HEIGHT_ERROR) * vertical
        windows = windows + scale * amplitudes * draw_noise(knot_count, 2) * leg_weights
        sole_errors = scale * draw_amplitudes(MAX_SOLE_ERROR) * draw_noise(knot_count // 2, 2, ANKLE)
        windows[:, :, :, :ANKLE] += sole_errors
    windows[:, :, :, KNEE:] += draw_amplitudes(MAX_FOOT_SLIDE) * draw_noise(2, 2, 3) * vertical
    windows = windows + draw_amplitudes(MAX_ROOT_NOISE) * draw_noise(24)
    return windows + draw_amplitudes(MAX_JITTER) * torch.randn_like(windows)


def train_contact_network(points: Tensor, labels: Tensor, bounds: Tensor, steps: int, batch_size: int) -> ContactNet:
    """Return a network trained on the device of `points`. The arguments are those of `sample_windows`."""
    network = ContactNet().to(points.device)
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        windows, targets = sample_windows(points, labels, bounds, batch_size)
        loss = functional.binary_cross_entropy_with_logits(network(corrupt_windows(windows)), targets)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return network
