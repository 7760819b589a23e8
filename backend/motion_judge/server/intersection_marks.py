"""Locates each `mesh_intersection` finding for Blender's viewport."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.skin_parts import ROLE_REGIONS
from motion_judge.checks.mesh_intersection import find_deepest_intersections, get_pair_indices
from motion_judge.editing.editable_rig import get_source_to_rig_rotation
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.rig.roles import ROLE_INDEX
from motion_judge.schema.results import ClipResult

MAX_MARK_COUNT = 600  # per finding; a longer one has a mark on fewer frames


def iter_intersection_marks(analysis: ClipAnalysis, result: ClipResult) -> Iterator[dict[str, Any]]:
    """Yield the frames of each finding with the deepest point and the nearest surface, in source world space."""
    region_by_bone = {bone: ROLE_REGIONS[ROLE_INDEX[role]] for role, bone in result.rig.items()}
    for finding in result.findings:
        if finding.check != "mesh_intersection" or finding.severity == "info":
            continue
        deepest = find_deepest_intersections(analysis)
        frames = analysis.source_frames[deepest.points.sample_indices]
        pair = get_pair_indices(*np.array([[region_by_bone[bone]] for bone in finding.bones]))
        rows = np.flatnonzero((deepest.pairs == pair) & (frames > finding.start - 0.5) & (frames < finding.end + 0.5))
        rows = rows[get_subsample_slice(max(len(rows), 1), MAX_MARK_COUNT)]
        points = deepest.points.select_rows(rows)
        segments = np.stack([points.positions, points.positions + points.directions * points.depths[:, None]], axis=1)
        segments = rot.rotate_vectors(rot.invert_quats(get_source_to_rig_rotation(analysis)), segments)
        yield {
            "start": finding.start,
            "end": finding.end,
            "frames": frames[rows].round(2).tolist(),
            "segments": (segments * analysis.joint_motion.body_size).round(4).tolist(),
            "depths": (points.depths.astype(float) * analysis.joint_motion.body_size_cm).round(1).tolist(),
        }
