"""Reads the ground that Blender sampled for a directory of takes.

Blender does not read the config file, so the ground is a second request, with the names from `list_ground_names`. Its
result is ground.npz, which has `vertices-M` and `triangles-M` for each mesh M, and `matrices-T-M` for each take T that
has this mesh. Matrices are (samples, 3, 4) into the world in metres, with one sample for a static mesh.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from motion_judge.motion.ground import GroundMesh, GroundSurface
from motion_judge.schema.config import Config

GROUND_FILE = "ground.npz"


def list_ground_names(directory: Path, config: Config, path: Path) -> list[list[str]]:
    """Return the `ground` setting of each take in `directory`, which was sampled from the file at `path`."""
    entries = json.loads((directory / "takes.json").read_text())
    return [config.resolve_settings(entry["action"], path, entry["overrides"]).ground for entry in entries]


def read_ground_surfaces(directory: Path, entries: Sequence[Mapping[str, Any]]) -> list[tuple[GroundSurface, ...]]:
    """Return the surfaces of each of the `entries` of takes.json. They are empty if no ground was sampled."""
    surfaces: list[tuple[GroundSurface, ...]] = [()] * len(entries)
    if not (directory / GROUND_FILE).exists():
        return surfaces
    with np.load(directory / GROUND_FILE) as arrays:
        meshes: dict[int, GroundMesh] = {}
        for key in (key for key in arrays.files if key.startswith("matrices-")):
            take, mesh = map(int, key.split("-")[1:])
            if mesh not in meshes:
                meshes[mesh] = GroundMesh(arrays[f"vertices-{mesh}"], arrays[f"triangles-{mesh}"])
            timing = entries[take]["first_frame"], entries[take]["frame_step"]
            surfaces[take] += (GroundSurface(meshes[mesh], arrays[key], *timing),)
    return surfaces
