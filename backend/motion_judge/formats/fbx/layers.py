"""The animation layers of a take, and how they blend into the transform properties of its models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.formats.fbx.curves import Curve
from motion_judge.formats.fbx.document import FbxDocument, Properties
from motion_judge.formats.fbx.transforms import (
    ROTATION,
    SCALING,
    TRANSFORM_PROPERTIES,
    NodeHierarchy,
    angles_to_quat,
    get_axis_indices,
)
from motion_judge.motion import rotations as rot
from motion_judge.motion.euler import quat_to_euler

AXIS_PROPERTIES = (b"d|X", b"d|Y", b"d|Z")


class BlendMode(IntEnum):
    ADDITIVE = 0
    OVERRIDE = 1
    OVERRIDE_PASSTHROUGH = 2


class Channel:
    """An AnimationCurveNode: the X, Y and Z curves of one property in one layer."""

    def __init__(self, document: FbxDocument, curve_node: int) -> None:
        self._document, self.curve_node = document, curve_node
        self.curves: dict[bytes, Curve] = {}  # by axis property; only those with keys
        for curve_id, axis in document.list_sources(curve_node, b"AnimationCurve"):
            if (curve := Curve(document, curve_id)).key_count:
                self.curves.setdefault(axis, curve)

    @cached_property
    def _constants(self) -> Properties:
        return self._document.read_properties(self.curve_node)

    def evaluate(self, times: FloatArray, fallback: FloatArray) -> FloatArray:
        """Return (times, 3) values. An axis without keys has the channel's constant, or else that of `fallback`."""
        values = np.empty((len(times), 3))
        for column, axis in enumerate(AXIS_PROPERTIES):
            if curve := self.curves.get(axis):
                values[:, column] = curve.evaluate(times)
            else:
                values[:, column] = self._constants.get_number(axis, fallback[column])
        return values


class Layer:
    def __init__(self, document: FbxDocument, layer_id: int, is_base: bool) -> None:
        self._document, self.layer_id, self.name = document, layer_id, document.get_name(layer_id)
        properties = document.read_properties(layer_id)
        self.is_base = is_base
        self.is_muted, self.is_solo = (bool(properties.get_number(name)) for name in (b"Mute", b"Solo"))
        self.blend_mode = BlendMode.OVERRIDE if is_base else properties.get_number(b"BlendMode")
        # Otherwise, Euler angles and scale factors are blended like translations.
        self.composes_rotation = not properties.get_number(b"RotationAccumulationMode")
        self._multiplies_scale = not properties.get_number(b"ScaleAccumulationMode")
        self._weight_percent = properties.get_number(b"Weight", 100)

    @cached_property
    def channels(self) -> dict[tuple[int, int], Channel]:
        """The channels by model ID and index into TRANSFORM_PROPERTIES."""
        document = self._document
        return {
            (model, TRANSFORM_PROPERTIES.index(name)): Channel(document, curve_node)
            for curve_node, _ in document.list_sources(self.layer_id, b"AnimationCurveNode")
            for model, name in document.list_targets(curve_node, b"Model")
            if name in TRANSFORM_PROPERTIES
        }

    @cached_property
    def weight_curve(self) -> Curve | None:
        for curve_node, name in self._document.list_sources(self.layer_id, b"AnimationCurveNode"):
            if name == b"Weight":
                return next(iter(Channel(self._document, curve_node).curves.values()), None)
        return None

    def compute_weights(self, times: FloatArray) -> FloatArray:
        """Return the (times,) blend weights from 0 to 1."""
        if self.blend_mode == BlendMode.OVERRIDE:
            return np.ones(len(times))
        percent = self.weight_curve.evaluate(times) if self.weight_curve else np.full(len(times), self._weight_percent)
        return np.clip(percent / 100, 0, 1)

    def blend(self, lower: FloatArray, upper: FloatArray, weights: FloatArray, kind: int, order: str) -> FloatArray:
        """Blend this layer's (times, 3) values `upper` of the property `kind` onto the result `lower` of the others."""
        if self.blend_mode == BlendMode.OVERRIDE:
            return upper
        is_additive = self.blend_mode == BlendMode.ADDITIVE
        if kind == ROTATION and self.composes_rotation:
            start, end = angles_to_quat(lower, order), angles_to_quat(upper, order)
            quats = rot.slerp_quats(start, rot.multiply_quats(start, end) if is_additive else end, weights)
            is_finite = np.isfinite(quats).all(axis=1, keepdims=True)  # the reader reports the others
            angles = quat_to_euler(np.where(is_finite, quats, rot.IDENTITY), order)
            return np.where(is_finite, angles[:, np.argsort(get_axis_indices(order))], np.nan)
        upper_weights = weights[:, None]
        lower_weights = np.ones_like(upper_weights) if is_additive else 1 - upper_weights
        if kind == SCALING and self._multiplies_scale:
            return _raise_magnitudes(lower, lower_weights) * _raise_magnitudes(upper, upper_weights)
        return lower * lower_weights + upper * upper_weights


def _raise_magnitudes(factors: FloatArray, exponents: FloatArray) -> FloatArray:
    return np.where((factors < 0) & (exponents > 0), -1, 1) * np.abs(factors) ** exponents


def read_layers(document: FbxDocument, stack: int) -> list[Layer]:
    """Return the layers of the AnimationStack `stack` that are neither muted nor excluded by a solo layer."""
    layer_ids = dict.fromkeys(layer_id for layer_id, _ in document.list_sources(stack, b"AnimationLayer"))
    layers = [Layer(document, layer_id, is_base=index == 0) for index, layer_id in enumerate(layer_ids)]
    has_solo = any(layer.is_solo for layer in layers)
    return [layer for layer in layers if not layer.is_muted and (layer.is_base or layer.is_solo or not has_solo)]


@dataclass(frozen=True)
class LayeredAnimation:
    """The layers of a take, applied to one node hierarchy."""

    layers: list[Layer]
    hierarchy: NodeHierarchy
    node_by_model: Mapping[int, int]

    def evaluate(self, times: FloatArray) -> FloatArray:
        """Return the (nodes, times, 3, 3) values of TRANSFORM_PROPERTIES."""
        values = np.repeat(self.hierarchy.default_values, len(times), axis=1)
        for layer in self.layers:
            weights = layer.compute_weights(times)
            for node, kind, channel in self._iter_channels(layer):
                upper = channel.evaluate(times, self.get_fallback(layer, node, kind))
                values[node, :, kind] = layer.blend(
                    values[node, :, kind], upper, weights, kind, self.hierarchy.orders[node]
                )
        return values

    def get_fallback(self, layer: Layer, node: int, kind: int) -> FloatArray:
        """Return the (3,) value of a property that `layer` does not define."""
        if layer.blend_mode == BlendMode.ADDITIVE:
            return np.full(3, float(kind == SCALING))
        return self.hierarchy.default_values[node, 0, kind]

    def _iter_channels(self, layer: Layer) -> Iterator[tuple[int, int, Channel]]:
        for (model, kind), channel in layer.channels.items():
            if model in self.node_by_model:
                yield self.node_by_model[model], kind, channel
