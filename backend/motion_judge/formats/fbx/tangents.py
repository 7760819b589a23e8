"""Decodes the attributes of keys, and computes the slopes and weights of cubic segments from them."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motion_judge.common.array_types import BoolArray, FloatArray

DEFAULT_WEIGHT = 1 / 3
_WEIGHT_UNIT = 1e-4  # two weights are packed as 16-bit multiples of this


class KeyFlag(IntEnum):
    CONSTANT = 0x2
    LINEAR = 0x4
    CUBIC = 0x8
    STEP_AT_START = 0x100  # on a constant key; on a cubic key this bit means automatic tangents
    TCB = 0x200
    USER = 0x400
    BROKEN = 0x800
    CLAMP = 0x1000
    TIME_INDEPENDENT = 0x2000
    CLAMP_PROGRESSIVE = 0x4000
    WEIGHTED_START = 0x1000000
    WEIGHTED_END = 0x2000000


@dataclass(frozen=True)
class KeyAttributes:
    """The attributes of each key, which describe the segment that it starts."""

    # (keys, 5) bit patterns: the flags, the start and end slopes as float32, the packed weights, and velocities.
    # An automatic key has biases instead of slopes. A TCB key has tension, continuity and bias in columns 1 to 3.
    words: NDArray[np.int32]

    def has_flag(self, flag: int) -> BoolArray:
        """Return the (keys,) mask of the keys with any bit of `flag`."""
        return self.words[:, 0] & flag != 0

    @property
    def is_cubic(self) -> BoolArray:
        return self.has_flag(KeyFlag.CUBIC) & ~self.has_flag(KeyFlag.CONSTANT)

    @property
    def is_linear(self) -> BoolArray:
        return ~self.has_flag(KeyFlag.CUBIC | KeyFlag.CONSTANT)

    def decode_floats(self) -> FloatArray:
        """Return columns 1 to 3 as (keys, 3) numbers."""
        return self.words[:, 1:4].copy().view(np.float32).astype(float)

    def decode_weights(self) -> tuple[FloatArray, FloatArray]:
        """Return the (keys,) lengths of the start and end handles, as fractions of the segment's duration."""
        start, end = (
            np.where(self.has_flag(flag), (self.words[:, 3] >> shift & 0xFFFF) * _WEIGHT_UNIT, DEFAULT_WEIGHT)
            for flag, shift in ((KeyFlag.WEIGHTED_START, 0), (KeyFlag.WEIGHTED_END, 16))
        )
        return start, end


class Tangents(NamedTuple):
    """(keys - 1,) arrays with the handles of each segment. Slopes are in units per second."""

    start_slopes: FloatArray
    end_slopes: FloatArray
    start_weights: FloatArray
    end_weights: FloatArray


def compute_tangents(times: FloatArray, values: FloatArray, attributes: KeyAttributes) -> Tangents:
    """Return the handles of a curve with at least two keys. `times` is in seconds."""
    durations = np.diff(times)
    secants = np.diff(values) / np.where(durations > 0, durations, np.inf)
    floats, is_cubic = attributes.decode_floats(), attributes.is_cubic
    start_weights, end_weights = (weights[:-1] for weights in attributes.decode_weights())
    is_tcb = is_cubic & attributes.has_flag(KeyFlag.TCB)
    is_automatic = is_cubic & ~attributes.has_flag(KeyFlag.TCB | KeyFlag.USER)
    outgoing, incoming = floats[:, 0], np.r_[0, np.where(is_tcb, 0, floats[:, 1])[:-1]]
    if is_automatic.any():
        automatic = _compute_automatic_slopes(
            durations, secants, start_weights, end_weights, np.stack([-incoming, outgoing]) / 100, attributes
        )
        incoming, outgoing = np.where(is_automatic, automatic, [incoming, outgoing])
    if is_tcb.any():
        incoming, outgoing = np.where(is_tcb, _compute_tcb_slopes(secants, floats), [incoming, outgoing])
    straight_slopes = secants * attributes.is_linear[:-1]
    return Tangents(
        np.where(is_cubic[:-1], outgoing[:-1], straight_slopes),
        np.where(is_cubic[:-1], incoming[1:], straight_slopes),
        start_weights,
        end_weights,
    )


def _compute_automatic_slopes(
    durations: FloatArray,
    secants: FloatArray,
    start_weights: FloatArray,
    end_weights: FloatArray,
    biases: FloatArray,
    attributes: KeyAttributes,
) -> FloatArray:
    """Return (2, keys) incoming and outgoing slopes. A bias of -1 gives the previous secant, and 1 the next."""
    previous, following = np.r_[secants[0], secants], np.r_[secants, secants[-1]]
    spans: FloatArray = (durations[:-1] + durations[1:]).clip(min=np.finfo(float).tiny)
    fractions = np.r_[0, durations[:-1] / spans, 0]
    chord_slopes = fractions * previous + (1 - fractions) * following  # from the previous key to the next
    mean_slopes = (previous + following) / 2
    biased_slopes = mean_slopes + biases * np.where(biases > 0, following - mean_slopes, mean_slopes - previous)
    slopes = np.where(attributes.has_flag(KeyFlag.TIME_INDEPENDENT), chord_slopes, biased_slopes)
    slopes[:, attributes.has_flag(KeyFlag.CLAMP) & (previous * following == 0)] = 0
    # Progressive clamping keeps each handle between the values of its segment's keys, and flattens the curve's ends.
    signs = np.sign(slopes)
    max_slopes = np.minimum(
        signs * np.r_[0, secants / np.maximum(end_weights, _WEIGHT_UNIT)],
        signs * np.r_[secants / np.maximum(start_weights, _WEIGHT_UNIT), 0],
    )
    clamped_slopes = signs * np.minimum(np.abs(slopes), np.maximum(max_slopes, 0))
    return np.where(attributes.has_flag(KeyFlag.CLAMP_PROGRESSIVE), clamped_slopes, slopes)


def _compute_tcb_slopes(secants: FloatArray, parameters: FloatArray) -> FloatArray:
    """Return (2, keys) incoming and outgoing slopes of a Kochanek-Bartels spline. An end key has one secant."""
    tension, continuity, bias = parameters.T
    previous, following = np.r_[0, secants] * (1 + bias), np.r_[secants, 0] * (1 - bias)
    secant_counts = np.r_[1, np.full(len(secants) - 1, 2), 1]
    corner = continuity * (previous - following)
    return (1 - tension) * (previous + following + np.stack([-corner, corner])) / secant_counts
