"""glTF 2.0: .gltf, .glb and .vrma files."""

from motion_judge.formats.gltf.reader import read_gltf

__all__ = ["read_gltf"]
