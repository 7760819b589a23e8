"""Keeps the networks' outputs between requests, so that only the windows that an edit changes are run again.

Windows are matched by their content. The joint axes and the body size are estimated from all frames, so an edit also
changes the other windows slightly. An edit that changes them by more than `INPUT_TOLERANCE` runs all of them again.
"""

import contextlib
from collections import deque
from collections.abc import Iterator
from typing import get_args

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.fmd.encoder import EncoderName
from motion_judge.inference.engine import DEVICE_POLICY, Engine

INPUT_TOLERANCE = 2e-3  # about 0.1 degrees in a rotation channel, which changes a fault probability by under 0.01
MAX_WINDOW_COUNT = 512  # per network; 9 minutes of motion, or 35 MB for all networks
_KEY_LENGTH = 16  # elements of a window that are compared first, to select the candidates
_CACHED_MODELS = {"real", "synthetic", "faults", *get_args(EncoderName)}


class WindowCache:
    """The latest inputs and outputs of each network."""

    def __init__(self) -> None:
        self._is_incremental = False
        self._entries: dict[tuple[Engine, str], deque[tuple[FloatArray, FloatArray, FloatArray]]] = {}

    @contextlib.contextmanager
    def wrap_engines(self, is_incremental: bool) -> Iterator[None]:
        """Record the outputs of the engines that are loaded in this context. With `is_incremental`, reuse them too."""
        self._is_incremental = is_incremental
        DEVICE_POLICY.wrap_engine = lambda engine: _CachedEngine(engine, self)
        try:
            yield
        finally:
            DEVICE_POLICY.wrap_engine, self._is_incremental = None, False

    def run_network(self, engine: Engine, model: str, *inputs: FloatArray) -> FloatArray:
        """Return `engine.run_network(model, *inputs)`, and run only the windows that have no match in the cache."""
        entries = self._entries.setdefault((engine, model), deque(maxlen=MAX_WINDOW_COUNT))
        rows = np.hstack([array.reshape(len(array), -1) for array in inputs])
        keys = rows[:, np.linspace(0, rows.shape[1] - 1, _KEY_LENGTH).astype(int)]
        outputs: dict[int, FloatArray] = {}
        snapshot = entries.copy() if self._is_incremental else ()  # another inference thread may append to `entries`
        if comparable := [entry for entry in snapshot if entry[1].shape == rows.shape[1:]]:
            cached_keys, cached_rows, cached_outputs = zip(*comparable, strict=True)
            key_differences = keys.T[:, :, None] - np.array(cached_keys).T.copy()[:, None]  # (key, window, entry)
            for index, key_distances in enumerate(np.abs(key_differences).max(axis=0)):
                candidates = np.flatnonzero(key_distances <= INPUT_TOLERANCE)
                distances = [np.abs(cached_rows[candidate] - rows[index]).max() for candidate in candidates]
                if min(distances, default=np.inf) <= INPUT_TOLERANCE:
                    outputs[index] = cached_outputs[candidates[np.argmin(distances)]]
        if missing := [index for index in range(len(rows)) if index not in outputs]:
            new_outputs = engine.run_network(model, *(array[missing] for array in inputs))
            outputs.update(zip(missing, new_outputs, strict=True))
            entries.extend(zip(keys[missing], rows[missing], new_outputs, strict=True))
        return np.stack([outputs[index] for index in range(len(rows))])


class _CachedEngine(Engine):
    def __init__(self, engine: Engine, cache: WindowCache) -> None:
        self._engine, self._cache, self.name, self.batch_size = engine, cache, engine.name, engine.batch_size
        self.thread_count = engine.thread_count

    def run_network(self, model: str, *inputs: FloatArray) -> FloatArray:
        if model in _CACHED_MODELS and len(inputs[0]):
            return self._cache.run_network(self._engine, model, *inputs)
        return self._engine.run_network(model, *inputs)
