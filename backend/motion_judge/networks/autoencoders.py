"""The autoencoders whose embeddings FMD compares (Maiorca 2023). One set of weights supports any window length.

Windows are (batch, time, channels). An encoder returns (batch, code) embeddings, where `code` is the embedding size. A
decoder takes the embeddings and a window length.
"""

import math

import torch
from torch import Tensor, nn

_COSINE_TERM_COUNT = 16


def compute_cosine_basis(length: int, like: Tensor, count: int = _COSINE_TERM_COUNT) -> Tensor:
    """Return a (length, count) cosine positional encoding of relative time, with the dtype and device of `like`."""
    frame_indices = torch.arange(length, device=like.device, dtype=like.dtype)
    positions = (frame_indices + 0.5) / (frame_indices[-1] + 1)
    return torch.cos(math.pi * positions[:, None] * torch.arange(count, device=like.device, dtype=like.dtype))


class TransformerBlock(nn.Module):
    """Pre-norm self-attention and a feed-forward network. With `first_only`, only the first token is computed."""

    def __init__(self, width: int, heads: int):
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.ask, self.offer, self.merge = nn.Linear(width, width), nn.Linear(width, 2 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, first_only: bool = False) -> Tensor:
        normed = self.norm(tokens)
        tokens, query_inputs = (tokens[:, :1], normed[:, :1]) if first_only else (tokens, normed)
        query, key, value = (
            projection.reshape(
                projection.shape[0], projection.shape[1], self.heads, projection.shape[2] // self.heads
            ).transpose(1, 2)
            for projection in (self.ask(query_inputs), *self.offer(normed).chunk(2, dim=-1))
        )
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        output: Tensor = tokens + self.feed(tokens)
        return output


class TransformerEncoder(nn.Module):
    """Embeds a window as the output of a learned class token that attends to its frames."""

    def __init__(self, channels: int, code: int, width: int, layers: int, heads: int):
        super().__init__()
        self.frames, self.places = nn.Linear(channels, width), nn.Linear(_COSINE_TERM_COUNT, width)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.blocks = nn.ModuleList(TransformerBlock(width, heads) for _ in range(layers))
        self.out = nn.Linear(width, code)

    def forward(self, windows: Tensor) -> Tensor:
        frames = self.frames(windows) + self.places(compute_cosine_basis(windows.shape[1], windows))
        tokens = torch.cat([self.token.expand(windows.shape[0], -1, -1), frames], dim=1)
        for index, block in enumerate(self.blocks):
            tokens = block(tokens, first_only=index == len(self.blocks) - 1)
        embeddings: Tensor = self.out(tokens[:, 0])
        return embeddings


class TransformerDecoder(nn.Module):
    """Reconstructs a window. Cross-attention to a single memory token reduces to adding a linear map of it."""

    def __init__(self, channels: int, code: int, width: int, layers: int, heads: int):
        super().__init__()
        self.places = nn.Linear(_COSINE_TERM_COUNT, width)
        self.memories = nn.ModuleList(nn.Linear(code, width) for _ in range(layers))
        self.blocks = nn.ModuleList(TransformerBlock(width, heads) for _ in range(layers))
        self.out = nn.Linear(width, channels)

    def forward(self, embeddings: Tensor, length: int) -> Tensor:
        tokens = self.places(compute_cosine_basis(length, embeddings))
        for memory, block in zip(self.memories, self.blocks, strict=True):
            tokens = block(tokens + memory(embeddings)[:, None])
        windows: Tensor = self.out(tokens)
        return windows


def _build_convolutions(input_channels: int, width: int, layers: int) -> nn.Sequential:
    sizes = [input_channels] + [width] * (layers - 1)
    return nn.Sequential(*(nn.Sequential(nn.Conv1d(size, width, 3, padding=1), nn.LeakyReLU(0.2)) for size in sizes))


class ConvEncoder(nn.Module):
    """The Conv1D baseline. Time is pooled onto `terms` cosine terms instead of flattened, to support any length."""

    def __init__(self, channels: int, code: int, width: int, layers: int, terms: int):
        super().__init__()
        self.terms = terms
        self.layers, self.out = _build_convolutions(channels, width, layers), nn.Linear(terms * width, code)

    def forward(self, windows: Tensor) -> Tensor:
        basis = compute_cosine_basis(windows.shape[1], windows, self.terms)
        embeddings: Tensor = self.out((self.layers(windows.transpose(1, 2)) @ (basis / basis[:, 0].sum())).flatten(1))
        return embeddings


class ConvDecoder(nn.Module):
    def __init__(self, channels: int, code: int, width: int, layers: int, terms: int):
        super().__init__()
        self.terms = terms
        self.spread, self.layers = nn.Linear(code, terms * width), _build_convolutions(width, width, layers)
        self.out = nn.Linear(width, channels)

    def forward(self, embeddings: Tensor, length: int) -> Tensor:
        frames = (
            self.spread(embeddings).reshape(len(embeddings), -1, self.terms)
            @ compute_cosine_basis(length, embeddings, self.terms).T
        )
        windows: Tensor = self.out(self.layers(frames).transpose(1, 2))
        return windows


ENCODER_CLASSES: dict[str, type[nn.Module]] = {"transformer": TransformerEncoder, "conv": ConvEncoder}
DECODER_CLASSES: dict[str, type[nn.Module]] = {"transformer": TransformerDecoder, "conv": ConvDecoder}
