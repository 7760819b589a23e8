"""Builds the arrays of the viewport's centre of mass: its path, the ballistic arcs and the points of support."""

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.contact_points import compute_sole_points
from motion_judge.checks.balance import SOLE_RADIUS, detect_loaded_feet
from motion_judge.checks.gravity import compute_ballistic_path, find_flights
from motion_judge.common.array_types import FloatArray, to_float32
from motion_judge.common.errors import JudgeError
from motion_judge.contacts.estimate import estimate_contacts, has_ground_contacts
from motion_judge.editing.editable_rig import get_source_to_rig_rotation
from motion_judge.motion import rotations as rot

MAX_BODY_SUPPORT_COUNT = 4  # parts other than feet, as both hands and both knees


def build_weight_arrays(analysis: ClipAnalysis | JudgeError) -> dict[str, FloatArray]:
    """Return the arrays for a humanoid with a ground, and no arrays for any other clip.

    Positions are in the source's world space, with one row for each of `frames`. `centers` is the centre of mass, and
    `arcs` its ballistic path, which is NaN outside a flight. `supports` has the heels, the balls and other parts, and
    is NaN where they bear no weight. `radius` is the width of a sole around its points.
    """
    if isinstance(analysis, JudgeError) or not has_ground_contacts(analysis):
        return {}
    joint_motion, points, canonical = analysis.joint_motion, analysis.contacts, analysis.joint_motion.canonical
    if not (points and canonical and canonical.has_roles("left_foot", "right_foot")):
        return {}
    scene_offsets = np.zeros((len(joint_motion), 3)) + (analysis.ground.origins if analysis.ground else 0)
    arcs = np.full_like(scene_offsets, np.nan)
    for flight in find_flights(analysis, points):
        arcs[flight.interval.indices] = compute_ballistic_path(analysis, flight.interval)
    arcs -= scene_offsets
    if analysis.root_velocity is not None and not analysis.ground:  # a ground's origins already undo the treadmill
        scene_offsets -= np.arange(len(joint_motion))[:, None] / joint_motion.fps * analysis.root_velocity
    estimate = estimate_contacts(analysis)
    parts = 2 + np.argsort(~estimate.part_mask[:, 2:], axis=1, kind="stable")[:, :MAX_BODY_SUPPORT_COUNT]
    samples = np.arange(len(joint_motion))[:, None]
    part_positions = joint_motion.positions[samples, np.array(points.joints)[parts]]
    part_positions[..., 1] = points.heights[samples, parts] + np.reshape(points.ground_offsets, (-1, 1))
    supports = np.concatenate([compute_sole_points(canonical).reshape(-1, 4, 3), part_positions], axis=1)
    sole_mask = np.stack([estimate.heel_mask, estimate.ball_mask], axis=2).reshape(-1, 4)
    sole_mask &= detect_loaded_feet(analysis, points).repeat(2, axis=1)
    supports[~np.column_stack([sole_mask, estimate.part_mask[samples, parts]])] = np.nan
    to_source = rot.invert_quats(get_source_to_rig_rotation(analysis))

    def convert_to_source(positions: FloatArray) -> FloatArray:
        offsets = scene_offsets if positions.ndim == 2 else scene_offsets[:, None]
        return to_float32(rot.rotate_vectors(to_source, positions + offsets) * joint_motion.body_size)

    return {
        "frames": analysis.source_frames,
        "centers": convert_to_source(points.center_of_mass),
        "arcs": convert_to_source(arcs),
        "supports": convert_to_source(supports),
        "radius": np.array(SOLE_RADIUS * joint_motion.body_size),
    }
