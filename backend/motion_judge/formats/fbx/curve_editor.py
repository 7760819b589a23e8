"""Writes samples as keys into the curves of a binary FBX file, and creates the curves that are missing."""

from itertools import count
from typing import cast

import numpy as np

from motion_judge.common.array_types import BoolArray, FloatArray
from motion_judge.formats.clip_diff import TIME_TOLERANCE, find_preserved_keys
from motion_judge.formats.fbx.binary import BinaryElement
from motion_judge.formats.fbx.curves import LINEAR_KEY_WORDS, Curve
from motion_judge.formats.fbx.document import FbxDocument
from motion_judge.formats.fbx.key_times import KEY_TOLERANCE_S
from motion_judge.formats.fbx.layers import AXIS_PROPERTIES, Channel, Layer
from motion_judge.formats.fbx.tangents import KeyAttributes, KeyFlag
from motion_judge.formats.fbx.transforms import TRANSFORM_PROPERTIES

_KEY_VERSION = 4008
_FIRST_NEW_ID = 1_000_000
_TANGENT_MODE_MASK = 0xFF00


class CurveEditor:
    """Edits the elements of `document`. Its `Curve` objects keep the values that they have already decoded."""

    def __init__(self, document: FbxDocument) -> None:
        self._document = document
        self._unused_ids = (object_id for object_id in count(_FIRST_NEW_ID) if object_id not in document.objects)

    def write_keys(
        self, layer: Layer, model: int, kind: int, times: FloatArray, samples: FloatArray, keyed_mask: BoolArray
    ) -> None:
        """Set the property `kind` of `model` to the (times, 3) `samples`, which differ only inside `keyed_mask`."""
        channel = layer.channels.get((model, kind)) or self._create_channel(layer, model, kind, samples[0])
        for axis, column in zip(AXIS_PROPERTIES, samples.T, strict=True):
            if curve := channel.curves.get(axis):
                element, keys = curve.element, _splice_keys(curve, times, column, keyed_mask)
            else:
                element = self._find_or_create_curve(channel, axis, column[0])
                keys = times[keyed_mask], column[keyed_mask], np.tile(LINEAR_KEY_WORDS, (int(keyed_mask.sum()), 1))
            self._store_keys(cast(BinaryElement, element), *keys)

    def _store_keys(self, element: BinaryElement, times: FloatArray, values: FloatArray, words: np.ndarray) -> None:
        run_starts = np.flatnonzero(np.r_[True, np.diff(words, axis=0).any(axis=1)])
        for name, code, array in (
            (b"KeyTime", "l", np.rint(times * self._document.ticks_per_second)),
            (b"KeyValueFloat", "f", values),
            (b"KeyAttrFlags", "i", words[run_starts, 0]),
            (b"KeyAttrDataFloat", "f", words[run_starts, 1:].astype("<i4").view("<f4")),
            (b"KeyAttrRefCount", "i", np.diff(run_starts, append=len(words))),
        ):
            element.set_child(BinaryElement.from_values(name, code, array))

    def _create_channel(self, layer: Layer, model: int, kind: int, defaults: FloatArray) -> Channel:
        properties = [
            BinaryElement.from_values(b"P", "SSSSD", axis, b"Number", b"", b"A", default)
            for axis, default in zip(AXIS_PROPERTIES, defaults, strict=True)
        ]
        curve_node = self._add_object(
            b"AnimationCurveNode",
            b"TRS"[kind : kind + 1] + b"\0\x01AnimCurveNode",
            [BinaryElement.from_values(b"Properties70", children=properties)],
        )
        self._add_connection(curve_node, layer.layer_id)
        self._add_connection(curve_node, model, TRANSFORM_PROPERTIES[kind])
        return Channel(self._document, curve_node)

    def _find_or_create_curve(self, channel: Channel, axis: bytes, default: float) -> BinaryElement:
        links = self._document.list_sources(channel.curve_node, b"AnimationCurve")
        curve_id = next((curve_id for curve_id, linked_axis in links if linked_axis == axis), None)
        if curve_id is None:
            children = [
                BinaryElement.from_values(b"Default", "D", default),
                BinaryElement.from_values(b"KeyVer", "I", _KEY_VERSION),
            ]
            curve_id = self._add_object(b"AnimationCurve", b"\0\x01AnimCurve", children)
            self._add_connection(curve_id, channel.curve_node, axis)
        return cast(BinaryElement, self._document.objects[curve_id])

    def _add_object(self, kind: bytes, name: bytes, children: list[BinaryElement]) -> int:
        object_id, root = next(self._unused_ids), self._document.root
        element = BinaryElement.from_values(kind, "LSS", object_id, name, b"", children=children)
        cast(BinaryElement, root.find_child(b"Objects")).append_child(element)
        self._document.index_object(element)
        if definitions := root.find_child(b"Definitions"):
            types = [child for child in definitions.iter_children(b"ObjectType") if child.decode_values() == [kind]]
            for counter in (definitions, *types):
                if isinstance(object_count := counter.read_value(b"Count"), int):
                    cast(BinaryElement, counter).set_child(BinaryElement.from_values(b"Count", "I", object_count + 1))
        return object_id

    def _add_connection(self, source: int, target: int, property_name: bytes = b"") -> None:
        values = ("SLLS", b"OP", source, target, property_name) if property_name else ("SLL", b"OO", source, target)
        element = BinaryElement.from_values(b"C", *values)
        cast(BinaryElement, self._document.root.find_child(b"Connections")).append_child(element)
        self._document.index_connection(element)


def _splice_keys(
    curve: Curve, times: FloatArray, samples: FloatArray, keyed_mask: BoolArray
) -> tuple[FloatArray, FloatArray, np.ndarray]:
    """Return the times, values and attribute words of `curve` with linear keys in the runs of `keyed_mask`."""
    segments, old_words = curve.key_times.find_segments(times), curve.attributes.words
    is_outside = (times < curve.times[0] - KEY_TOLERANCE_S) | (times > curve.times[-1] + KEY_TOLERANCE_S)
    is_between_keys = (times - curve.times[segments] > KEY_TOLERANCE_S) & ~is_outside
    if is_outside.any() and any(curve.extrapolations):  # an edit would be repeated
        keyed_mask = np.ones_like(keyed_mask)
    elif (is_shaped := is_between_keys & ~curve.attributes.is_linear[segments]).any():
        # Splitting a cubic or constant segment changes its shape, so the whole segment is keyed.
        keyed_mask = keyed_mask | np.isin(segments, np.intersect1d(segments[keyed_mask], segments[is_shaped]))
        old_words = _make_tangents_explicit(curve).words
    new_times, new_words = times.copy(), np.tile(LINEAR_KEY_WORDS, (len(times), 1))
    # A sample on an existing key takes its exact time. The last sample of a run also takes its attributes.
    sample_interval = np.ptp(times) / max(len(times) - 1, 1) or 1
    sample_indices = np.clip(np.rint((curve.times - times[0]) / sample_interval), 0, len(times) - 1).astype(int)
    is_on_sample = np.abs(times[sample_indices] - curve.times) < min(KEY_TOLERANCE_S, TIME_TOLERANCE * sample_interval)
    new_times[sample_indices[is_on_sample]] = curve.times[is_on_sample]
    ends_run = is_on_sample & ~np.r_[keyed_mask[1:], False][sample_indices]
    new_words[sample_indices[ends_run]] = old_words[ends_run]
    preserved_mask = find_preserved_keys(curve.times, times, keyed_mask)
    key_times = np.r_[curve.times[preserved_mask], new_times[keyed_mask]]
    order = np.argsort(key_times, kind="stable")
    words = np.concatenate([old_words[preserved_mask], new_words[keyed_mask]])[order]
    is_inserted = ~np.isin(key_times[order], curve.times)  # the preceding key's slopes were meant for another key
    words[:-1][is_inserted[1:]] = LINEAR_KEY_WORDS
    return key_times[order], np.r_[curve.values[preserved_mask], samples[keyed_mask]][order], words


def _make_tangents_explicit(curve: Curve) -> KeyAttributes:
    """Return attributes with the slopes of each cubic segment stored, so that they do not depend on edited keys."""
    words, is_cubic = curve.attributes.words.copy(), curve.attributes.is_cubic
    words[is_cubic, 0] = words[is_cubic, 0] & ~_TANGENT_MODE_MASK | KeyFlag.USER | KeyFlag.BROKEN
    slopes = np.column_stack([curve.tangents.start_slopes, curve.tangents.end_slopes]).astype(np.float32)
    words[:-1, 1:3][is_cubic[:-1]] = slopes.view(np.int32)[is_cubic[:-1]]
    return KeyAttributes(words)
