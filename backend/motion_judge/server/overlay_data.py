"""Builds the data for Blender's overlay, other than heat: the bones to tint, foot contacts and slide paths."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import BoolArray
from motion_judge.common.errors import JudgeError
from motion_judge.contacts.estimate import estimate_contacts, has_ground_contacts
from motion_judge.editing.editable_rig import get_source_to_rig_rotation
from motion_judge.fixes.target import frames_to_interval
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import get_subsample_slice
from motion_judge.motion.intervals import find_runs
from motion_judge.rig.joint_motion import JointMotion
from motion_judge.schema.results import ClipResult, Finding
from motion_judge.server.intersection_marks import iter_intersection_marks

_MAX_PATH_POINTS = 24  # per slide path


def build_overlay_data(analysis: ClipAnalysis | JudgeError, result: ClipResult) -> dict[str, Any]:
    """Return the overlay data of one clip.

    `bones` lists each bone's name, its limb and the next bone of that limb, or "". `contacts` maps each foot bone to
    its contact intervals in frames. `slides` has the paths of skating feet.
    """
    if isinstance(analysis, JudgeError) or result.status == "refused":
        return {"bones": [], "contacts": {}, "slides": []}
    joint_motion, contact_masks = analysis.joint_motion, _get_contact_masks(analysis)
    skate_findings = [
        finding for finding in result.findings if finding.check == "foot_skate" and finding.severity != "info"
    ]
    return {
        "bones": [
            (bone, joint_motion.get_limb(joint), _find_next_limb_bone(joint_motion, joint))
            for joint, bone in enumerate(joint_motion.bone_names)
        ],
        "contacts": {
            bone: [
                (analysis.sample_to_frame(first_sample), analysis.sample_to_frame(last_sample))
                for first_sample, last_sample in find_runs(contact_mask)
            ]
            for bone, contact_mask in contact_masks.items()
        },
        "slides": list(_iter_slide_paths(analysis, contact_masks, skate_findings)),
        "intersections": list(iter_intersection_marks(analysis, result)),
    }


def _find_next_limb_bone(joint_motion: JointMotion, joint: int) -> str:
    """Return the bone name of the only child of `joint` in the same limb, or "". A rig may have more bones between."""
    children = [child for child, parent in enumerate(joint_motion.parents) if parent == joint]
    limb_children = [child for child in children if joint_motion.get_limb(child) == joint_motion.get_limb(joint)]
    return joint_motion.bone_names[limb_children[0]] if len(limb_children) == 1 else ""


def _get_contact_masks(analysis: ClipAnalysis) -> dict[str, BoolArray]:
    """Return the (samples,) contact mask of each foot bone."""
    contacts = analysis.contacts
    if contacts is None or not has_ground_contacts(analysis):
        return {}
    return {
        analysis.joint_motion.bone_names[joint]: contact_mask
        for joint, contact_mask in zip(contacts.joints, estimate_contacts(analysis).foot_mask.T, strict=False)
    }


def _iter_slide_paths(
    analysis: ClipAnalysis, contact_masks: dict[str, BoolArray], skate_findings: list[Finding]
) -> Iterator[dict[str, Any]]:
    """Yield the floor path of the foot's slowest point, in source world space, per contact in `skate_findings`."""
    joint_motion, contacts = analysis.joint_motion, analysis.contacts
    if not (contacts and contact_masks and skate_findings):
        return
    rig_to_source = rot.invert_quats(get_source_to_rig_rotation(analysis))
    for finding in skate_findings:
        interval = frames_to_interval(analysis, finding.start, finding.end)
        for foot, (bone, contact_mask) in enumerate(contact_masks.items()):
            if interval is None or bone not in finding.bones:
                continue
            for contact in find_runs(
                contact_mask[interval.indices] | ~contact_mask[interval.indices].any(), min_length=2
            ):
                first_sample, last_sample = interval.start + contact.start, interval.start + contact.end
                start = joint_motion.positions[first_sample, contacts.joints[foot]]
                if analysis.root_velocity is not None:
                    start = start - analysis.root_velocity * first_sample / joint_motion.fps
                displacements = contacts.velocities[first_sample : last_sample + 1, foot] / joint_motion.fps
                path = start + np.cumsum(displacements, axis=0) - displacements[0]
                path[:, 1] = analysis.floor_height
                if analysis.ground:
                    path += (analysis.ground.origins + analysis.ground.implied_travel)[first_sample]
                    path[:, 1] += np.broadcast_to(contacts.ground_offsets, len(joint_motion))[first_sample]
                points = (
                    rot.rotate_vectors(rig_to_source, path[get_subsample_slice(len(path), _MAX_PATH_POINTS)])
                    * joint_motion.body_size
                )
                frames = analysis.sample_to_frame(first_sample), analysis.sample_to_frame(last_sample)
                yield {
                    "bone": bone,
                    "frames": frames,
                    "points": points.round(4).tolist(),
                    "size": float(joint_motion.body_size),
                }
