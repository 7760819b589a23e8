"""The objects of an FBX file, their properties, and the connections between them."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from motion_judge.formats.fbx.elements import CorruptFbxError, FbxElement, FbxError
from motion_judge.formats.fbx.header import FbxHeader
from motion_judge.formats.fbx.key_times import KeyTimes

_LEGACY_TICKS_PER_SECOND, _TICKS_PER_SECOND = 46_186_158_000, 141_120_000
_LEGACY_TIME_CODE_DEFINITION = 127
_FIRST_NEW_TICKS_VERSION = 8000  # decides in a file that has no time code definition
_MAX_NAME_BYTES, _NAME_PREFIX_BYTES, _NAME_HASH_LENGTH = 63, 55, 7  # how Blender's importer shortens a name
_MAX_PROPERTY_MAGNITUDE = 2.0**63  # a time in ticks


class Properties:
    """The properties of an element, over those of its template."""

    def __init__(self, owner: FbxElement | None, template: "Properties | None" = None) -> None:
        self._values: dict[bytes, list[Any]] = dict(template._values) if template else {}
        for element in owner.list_grandchildren(b"Properties70") if owner else ():
            if values := element.decode_values():
                self._values[values[0]] = values[4:]  # after the name, the type, the label and the flags

    def get_number(self, name: bytes, default: float = 0.0) -> float:
        return self.get_vector(name, (default,))[0]

    def get_vector(self, name: bytes, default: Sequence[float] = (0.0, 0.0, 0.0)) -> Sequence[float]:
        """Return as many numbers as `default` has. Raise FbxError if the property holds anything else."""
        values = self._values.get(name)
        if not values:
            return default
        values = values[: len(default)]
        if len(values) < len(default) or not all(
            not isinstance(value, bytes) and abs(value) <= _MAX_PROPERTY_MAGNITUDE for value in values
        ):
            raise FbxError(f"the property '{name.decode()}' holds {values}. Repair it, or export the file again.")
        return values


class FbxDocument:
    def __init__(self, root: FbxElement, header: FbxHeader) -> None:
        self.root, self.header = root, header
        self.objects: dict[int, FbxElement] = {}
        self._labels: dict[int, tuple[bytes, bytes]] = {}  # name and subtype
        self._sources: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
        self._targets: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
        if root.find_child(b"Objects") is None or root.find_child(b"Connections") is None:
            raise CorruptFbxError("it has no Objects or no Connections section")
        for element in root.list_grandchildren(b"Objects"):
            self.index_object(element)
        for element in root.list_grandchildren(b"Connections"):
            self.index_connection(element)
        self._templates = {
            values[0]: element.find_child(b"PropertyTemplate")
            for element in root.list_grandchildren(b"Definitions")
            if element.name == b"ObjectType" and (values := element.decode_values())
        }
        self._template_properties: dict[bytes, Properties] = {}
        self._key_times: dict[tuple[int, bytes | memoryview], KeyTimes] = {}
        self.settings = Properties(root.find_child(b"GlobalSettings"))
        self.ticks_per_second = _read_ticks_per_second(root, header)

    def index_object(self, element: FbxElement) -> None:
        match element.decode_values():
            case [int(object_id), bytes(name), bytes(subtype), *_]:
                self.objects[object_id], self._labels[object_id] = element, (name, subtype)

    def index_connection(self, element: FbxElement) -> None:
        match element.decode_values():
            case [b"OO", int(source), int(target), *_]:
                property_name = b""
            case [b"OP", int(source), int(target), bytes(property_name), *_]:
                pass
            case _:
                return
        if source in self.objects and target in self.objects:
            self._sources[target].append((source, property_name))
            self._targets[source].append((target, property_name))

    def find_objects(self, kind: bytes) -> list[int]:
        return [object_id for object_id, element in self.objects.items() if element.name == kind]

    def get_name(self, object_id: int) -> str:
        """Return the name of an object without its class, as Blender's importer gives it."""
        label = self._labels[object_id][0]
        name = label.partition(b"\0\x01")[0] if self.header.is_binary else label.split(b"::", 1)[-1]
        if len(name) <= _MAX_NAME_BYTES:
            return name.decode(errors="replace")
        digest = hashlib.sha1(name, usedforsecurity=False).hexdigest()
        return f"{name[:_NAME_PREFIX_BYTES].decode(errors='ignore')}_{digest[:_NAME_HASH_LENGTH]}"

    def get_subtype(self, object_id: int) -> bytes:
        return self._labels[object_id][1]

    def read_properties(self, object_id: int) -> Properties:
        element = self.objects[object_id]
        if element.name not in self._template_properties:
            self._template_properties[element.name] = Properties(self._templates.get(element.name))
        return Properties(element, self._template_properties[element.name])

    def read_key_times(self, curve: FbxElement) -> KeyTimes:
        """Return the key times of `curve`, which must have some. Curves with equal times share the result."""
        array = next(curve.iter_children(b"KeyTime"))
        key = array.get_array_length(), array.get_encoded_values()
        if key not in self._key_times:
            self._key_times[key] = KeyTimes(curve.read_array(b"KeyTime").astype(float) / self.ticks_per_second)
        return self._key_times[key]

    def list_sources(self, target: int, kind: bytes) -> list[tuple[int, bytes]]:
        """Return the ID of each object of type `kind` that connects to `target`, with the property or b""."""
        return [link for link in self._sources.get(target, ()) if self.objects[link[0]].name == kind]

    def list_targets(self, source: int, kind: bytes) -> list[tuple[int, bytes]]:
        """Return the ID of each object of type `kind` that `source` connects to, with the property or b""."""
        return [link for link in self._targets.get(source, ()) if self.objects[link[0]].name == kind]


def _read_ticks_per_second(root: FbxElement, header: FbxHeader) -> int:
    extension = root.find_child(b"FBXHeaderExtension")
    flags = extension.find_child(b"OtherFlags") if extension else None
    definition = flags.read_value(b"TCDefinition") if flags else None
    is_legacy = (
        header.version < _FIRST_NEW_TICKS_VERSION if definition is None else definition == _LEGACY_TIME_CODE_DEFINITION
    )
    return _LEGACY_TICKS_PER_SECOND if is_legacy else _TICKS_PER_SECOND
