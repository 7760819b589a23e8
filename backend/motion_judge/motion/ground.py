"""The meshes of a scene on which a character stands."""

from dataclasses import dataclass

from motion_judge.common.array_types import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class GroundMesh:
    vertices: FloatArray  # (vertices, 3) in the mesh's own space
    triangles: IntArray  # (triangles, 3) vertex indices


@dataclass(frozen=True, eq=False)
class GroundSurface:
    """A rigid mesh and its motion. Samples are addressed by source frame, so a trimmed clip can keep its surfaces."""

    mesh: GroundMesh
    matrices: FloatArray  # (samples, 3, 4) into the source's world; a static surface has one sample
    first_frame: float = 0.0
    frame_step: float = 1.0
