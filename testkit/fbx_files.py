"""Builds small FBX files, as binary or ASCII."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from motion_judge.formats.fbx.binary import BinaryElement, BinaryFile
from motion_judge.formats.fbx.header import BINARY_MAGIC
from motion_judge.motion.clip import Clip
from motion_judge.motion.euler import replace_rotations

TICKS_PER_SECOND = 46_186_158_000
CONSTANT, CONSTANT_NEXT, LINEAR, CUBIC_AUTO, CUBIC_TCB, CUBIC_USER = 0x2, 0x102, 0x4, 0x108, 0x208, 0x408
CLAMP, TIME_INDEPENDENT, CLAMP_PROGRESSIVE, WEIGHTED = 0x1000, 0x2000, 0x4000, 0x3000000
_CLASS_NAMES = {
    "AnimationStack": "AnimStack",
    "AnimationLayer": "AnimLayer",
    "AnimationCurveNode": "AnimCurveNode",
    "AnimationCurve": "AnimCurve",
}
_PROPERTY_NAMES = {"T": "Lcl Translation", "R": "Lcl Rotation", "S": "Lcl Scaling"}
# The type and label of a scalar property, by name or type code. Blender's importer checks them.
_PROPERTY_LABELS = {
    **dict.fromkeys(("TimeMode", "RotationOrder"), ("enum", "")),
    "RotationActive": ("bool", ""),
    "I": ("int", "Integer"),
    "L": ("KTime", "Time"),
    "D": ("double", "Number"),
}


class Record(NamedTuple):
    name: str
    codes: str = ""  # FBX type codes; N is an object's (class, name) pair
    values: Sequence[Any] = ()
    children: Sequence["Record"] = ()


def create_curve(
    times: ArrayLike,
    values: ArrayLike,
    flags: ArrayLike = LINEAR,
    data: ArrayLike = 0.0,
    weights: ArrayLike | None = None,
    extrapolation: tuple[str, int] | None = None,
) -> list[Record]:
    """Return the records of a curve. `data` is (keys, 3) attribute floats, and `weights` is (keys, 2) fractions."""
    ticks = np.rint(np.asarray(times) * TICKS_PER_SECOND).astype(np.int64)
    floats = np.zeros((len(ticks), 4), np.float32)
    floats[:, :3] = data
    if weights is not None:
        is_weighted = np.broadcast_to(flags, len(ticks)) & WEIGHTED != 0
        floats.view(np.uint16)[is_weighted, 4:6] = np.rint(np.asarray(weights) * 10_000)[is_weighted]
    records = [
        Record("KeyTime", "l", [ticks]),
        Record("KeyValueFloat", "f", [np.asarray(values, np.float32)]),
        Record("KeyAttrFlags", "i", [np.broadcast_to(flags, len(ticks))]),
        Record("KeyAttrDataFloat", "f", [floats.ravel()]),
        Record("KeyAttrRefCount", "i", [np.ones(len(ticks), int)]),
    ]
    if extrapolation:
        children = [Record("Type", "C", [ord(extrapolation[0])]), Record("Repetition", "I", [extrapolation[1]])]
        records += [Record(f"{side}-Extrapolation", children=children) for side in ("Pre", "Post")]
    return records


class FbxTestFile:
    """A scene in centimetres with Y up, at 30 fps. In keywords, T, R and S stand for the Lcl properties."""

    def __init__(self, version: int = 7400, **settings: Any) -> None:
        self.version = version
        axes = {"UpAxis": 1, "FrontAxis": 2, "CoordAxis": 0, "UpAxisSign": 1, "FrontAxisSign": 1, "CoordAxisSign": 1}
        self.settings = axes | {"TimeMode": 6, "UnitScaleFactor": 1.0} | settings
        self.objects: list[Record] = []
        self.connections: list[Record] = []

    def add_object(
        self, kind: str, name: str = "", subtype: str = "", children: Sequence[Record] = (), **properties: Any
    ) -> int:
        object_id = len(self.objects) + 1
        values = [object_id, (_CLASS_NAMES.get(kind, kind), name), subtype]
        self.objects.append(Record(kind, "LNS", values, [_create_properties(properties), *children]))
        return object_id

    def connect(self, source: int, target: int, property_name: str = "") -> None:
        values = ["OP", source, target, property_name] if property_name else ["OO", source, target]
        self.connections.append(Record("C", "SLLS"[: len(values)], values))

    def add_model(self, name: str, parent: int = 0, subtype: str = "LimbNode", **properties: Any) -> int:
        self.connect(model := self.add_object("Model", name, subtype, (), **{"RotationActive": 1} | properties), parent)
        if subtype == "LimbNode":  # Blender's importer of ASCII files recognises a joint by its attribute
            self.connect(self.add_object("NodeAttribute", "", subtype, [Record("TypeFlags", "S", ["Skeleton"])]), model)
        return model

    def add_take(self, name: str = "Take", span: Sequence[float] = (0, 0)) -> int:
        start, stop = (np.int64(round(seconds * TICKS_PER_SECOND)) for seconds in span)
        return self.add_object("AnimationStack", name, LocalStart=start, LocalStop=stop)

    def add_layer(self, take: int, name: str = "Base", **properties: Any) -> int:
        self.connect(layer := self.add_object("AnimationLayer", name, **properties), take)
        return layer

    def animate(self, layer: int, target: int, name: str, **axes: list[Record] | float) -> Self:
        """Add to the property `name` of `target` a curve or a constant for each of `axes`, such as X."""
        constants = {f"d|{axis}": 0.0 if isinstance(value, list) else float(value) for axis, value in axes.items()}
        curve_node = self.add_object("AnimationCurveNode", name, "", (), **constants)
        self.connect(curve_node, layer)
        self.connect(curve_node, target, _PROPERTY_NAMES.get(name, name))
        for axis, curve in axes.items():
            if isinstance(curve, list):
                self.connect(self.add_object("AnimationCurve", children=curve), curve_node, f"d|{axis}")
        return self

    def save_file(self, path: Path, is_binary: bool = True) -> Path:
        records = [
            Record("FBXHeaderExtension", children=[Record("FBXVersion", "I", [self.version])]),
            Record("GlobalSettings", children=[_create_properties(self.settings)]),
            Record("Objects", children=self.objects),
            Record("Connections", children=self.connections),
        ]
        if is_binary:
            file = BinaryFile(BINARY_MAGIC + struct.pack("<I", self.version))
            for record in records:
                file.root.append_child(_record_to_element(record))
            file.write_file(path)
        else:
            comment = f"; FBX {self.version / 1000:.1f}.0 project file\n"
            path.write_text(comment + "".join(map(_record_to_text, records)), encoding="utf-8")
        return path


def clip_to_fbx(clip: Clip, key_step: int = 1, flags: int = LINEAR) -> FbxTestFile:
    """Return a file with a key on every `key_step`th sample of `clip`, and with the slopes of its motion."""
    file, skeleton, times = FbxTestFile(), clip.skeleton, np.arange(len(clip)) / clip.fps
    layer, models = file.add_layer(file.add_take("walk")), {-1: 0}
    keys = np.unique(np.r_[0 : len(clip) : key_step, len(clip) - 1])

    def create_curves(samples: np.ndarray) -> dict[str, list[Record]]:
        slopes = np.gradient(samples, times, axis=0)[keys]
        return {
            axis: create_curve(times[keys], values, flags, np.c_[slope, np.roll(slope, -1), 0 * slope])
            for axis, values, slope in zip("XYZ", samples[keys].T, slopes.T, strict=True)
        }

    for bone, (name, parent) in enumerate(zip(skeleton.names, skeleton.parents, strict=True)):
        models[bone] = file.add_model(name, models[parent], T=skeleton.rest_positions[bone].astype(float))
        angles = replace_rotations(np.zeros((len(clip), 3)), np.ones(len(clip), bool), clip.rotations[:, bone], "ZYX")
        file.animate(layer, models[bone], "R", **create_curves(angles[:, ::-1]))
    return file.animate(layer, models[0], "T", **create_curves(clip.positions[:, 0]))


def _create_properties(properties: dict[str, Any]) -> Record:
    records = []
    for key, value in properties.items():
        name = _PROPERTY_NAMES.get(key, key)
        if np.ndim(value):
            records.append(Record("P", "SSSSDDD", [name, name if key != name else "Vector3D", "", "A", *value]))
        else:
            code = {int: "I", np.int64: "L"}.get(type(value), "D")
            labels = _PROPERTY_LABELS.get(name) or _PROPERTY_LABELS[code]
            records.append(Record("P", f"SSSS{code}", [name, *labels, "", value]))
    return Record("Properties70", children=records)


def _record_to_element(record: Record) -> BinaryElement:
    values = [
        "\0\x01".join(value[::-1]).encode() if code == "N" else value.encode() if code == "S" else value
        for code, value in zip(record.codes, record.values, strict=True)
    ]
    children = list(map(_record_to_element, record.children))
    return BinaryElement.from_values(record.name.encode(), record.codes.replace("N", "S"), *values, children=children)


def _record_to_text(record: Record) -> str:
    if record.codes.islower():
        array = record.values[0].view(np.int32) if record.name == "KeyAttrDataFloat" else record.values[0]
        numbers = ",\n".join(map(str, array.tolist()))
        return f"{record.name}: *{len(array)} {{\n\ta: {numbers}\n}}\n"
    formatters: dict[str, Any] = {"N": '"{0[0]}::{0[1]}"'.format, "S": '"{}"'.format, "C": chr}
    values = [formatters.get(code, str)(value) for code, value in zip(record.codes, record.values, strict=True)]
    block = f" {{\n{''.join(map(_record_to_text, record.children))}}}" if record.children else ""
    return f"{record.name}: {', '.join(values)}{block}\n"


def create_random_scene(
    seed: int, blend_modes: Sequence[int] = (), constant_scales: Sequence[ArrayLike] = ()
) -> FbxTestFile:
    """Return a second of a random joint chain that uses every transform property and key type.

    Each of `blend_modes` adds a layer. `constant_scales`, for each of the five joints, replace the scale curves.
    """
    random = np.random.default_rng(seed)
    file = FbxTestFile(int(random.choice([7400, 7500])))
    take, models = file.add_take(), [0]
    layers = [file.add_layer(take)] + [
        file.add_layer(
            take,
            f"Layer{index}",
            BlendMode=mode,
            Weight=random.uniform(20, 100),
            RotationAccumulationMode=int(random.integers(2)),
            ScaleAccumulationMode=int(random.integers(2)),
        )
        for index, mode in enumerate(blend_modes)
    ]
    key_flags = [CONSTANT, CONSTANT_NEXT, LINEAR, CUBIC_TCB, CUBIC_USER, CUBIC_USER | WEIGHTED, CUBIC_AUTO]
    key_flags += [CUBIC_AUTO | CLAMP, CUBIC_AUTO | TIME_INDEPENDENT | CLAMP_PROGRESSIVE]

    def create_random_curve(center: float, spread: float) -> list[Record]:
        frames = np.r_[0, np.sort(random.choice(np.arange(4, 28, 3), 3, replace=False)), 30]
        flags, values = random.choice(key_flags, 5), center + random.uniform(-spread, spread, 5)
        data = random.uniform(-1, 1, (5, 3)) * np.where(flags == CUBIC_TCB, 1, spread)[:, None]
        weights = random.uniform(0.1, 0.9, (5, 2))
        return create_curve(frames / 30, values, flags, data, weights)

    for index in range(5):
        names = ("T", "RotationOffset", "RotationPivot", "ScalingOffset", "ScalingPivot", "PreRotation", "PostRotation")
        properties: dict[str, Any] = {name: random.uniform(-30, 30, 3) for name in names}
        properties |= {"RotationOrder": int(random.integers(6)), "InheritType": int(random.integers(3))}
        properties |= {"S": constant_scales[index]} if constant_scales else {}
        models.append(file.add_model(f"joint{index}", models[-1], **properties))
        for layer in layers:
            for name, center, spread in (("T", 10, 20), ("R", 0, 35), ("S", 1, 0.2))[: 2 if constant_scales else 3]:
                file.animate(layer, models[-1], name, **{axis: create_random_curve(center, spread) for axis in "XYZ"})
    return file


def create_small_scene() -> FbxTestFile:
    """Return a few kilobytes with two layers, a skin and cubic, repeating curves, as a seed for fuzzing."""
    file = FbxTestFile()
    root = file.add_model("root", file.add_model("rig", subtype="Null"), InheritType=2, RotationPivot=[1, 0, 0])
    take = file.add_take(span=(0, 0.2))
    curve = create_curve([0, 0.1], [0, 1], [CUBIC_AUTO | WEIGHTED, CUBIC_TCB], 1, [[0.2, 0.4]] * 2, ("M", 2))
    file.animate(file.add_layer(take), root, "R", X=curve, Y=create_curve([0, 0.2], [1, 2]))
    file.animate(file.add_layer(take, Weight=50.0), root, "R", Z=2)
    cluster = [Record("Weights", "d", [np.ones(1)]), Record("TransformLink", "d", [np.eye(4).ravel()])]
    file.connect(root, file.add_object("Deformer", "", "Cluster", cluster))
    return file
