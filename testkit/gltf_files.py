"""Builds small glTF files for tests, independently of the product's writer."""

import base64
import json
import struct

import numpy as np

COMPONENT_TYPES = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}


class GltfTestFile:
    def __init__(self, nodes, skins=(), **extra_fields):
        self.data = b""
        skins = [{"joints": joints} for joints in skins]
        self.json = {"asset": {"version": "2.0"}, "nodes": nodes, "skins": skins, **extra_fields}
        self.json |= {"bufferViews": [], "accessors": [], "animations": []}

    def add_buffer_view(self, array):
        self.json["bufferViews"].append({"buffer": 0, "byteOffset": len(self.data), "byteLength": array.nbytes})
        self.data += array.tobytes() + bytes(-array.nbytes % 4)
        return len(self.json["bufferViews"]) - 1

    def add_accessor(self, values, dtype="float32", **extra_fields):
        values = np.asarray(values, dtype)
        accessor_type = f"VEC{values.shape[1]}" if values.ndim == 2 else "SCALAR"
        fields = {
            "bufferView": self.add_buffer_view(values),
            "componentType": COMPONENT_TYPES[dtype],
            "count": len(values),
        }
        self.json["accessors"].append({**fields, "type": accessor_type, **extra_fields})
        return len(self.json["accessors"]) - 1

    def add_animation(self, name, *curves):
        """Add an animation. Each of `curves` is (node, path, times, values or accessor index[, interpolation])."""
        samplers, channels = [], []
        for node, path, times, values, *interpolation in curves:
            output = values if isinstance(values, int) else self.add_accessor(values)
            channels.append({"sampler": len(samplers), "target": {"node": node, "path": path}})
            samplers.append(
                {"input": self.add_accessor(times), "output": output, "interpolation": [*interpolation, "LINEAR"][0]}
            )
        self.json["animations"].append({"name": name, "samplers": samplers, "channels": channels})
        return self

    def save_file(self, path, uri=None):
        buffer = {"byteLength": len(self.data)}
        if path.suffix == ".gltf":
            buffer["uri"] = uri or "data:application/octet-stream;base64," + base64.b64encode(self.data).decode()
        text = json.dumps({key: value for key, value in self.json.items() if value} | {"buffers": [buffer]}).encode()
        if path.suffix != ".gltf":
            text += b" " * (-len(text) % 4)
            body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.data), b"BIN")
            text = struct.pack("<4sII", b"glTF", 2, 12 + len(body) + len(self.data)) + body + self.data
        path.write_bytes(text)
        return path


def clip_to_gltf(clip, name="walk", **armature_transform):
    """Return a glTF file with one node per bone, followed by an 'Armature' parent node with `armature_transform`."""
    skeleton, times = clip.skeleton, np.arange(len(clip)) / clip.fps
    nodes = [
        {
            "name": name,
            "translation": offset.tolist(),
            "children": [i for i, parent in enumerate(skeleton.parents) if parent == bone_index],
        }
        for bone_index, (name, offset) in enumerate(zip(skeleton.names, skeleton.rest_positions, strict=True))
    ]
    gltf = GltfTestFile(
        [*nodes, {"name": "Armature", "children": [0], **armature_transform}], [list(range(len(nodes)))]
    )
    rotation_curves = [(bone, "rotation", times, clip.rotations[:, bone, [1, 2, 3, 0]]) for bone in range(len(nodes))]
    return gltf.add_animation(name, *rotation_curves, (0, "translation", times, clip.positions[:, 0]))
