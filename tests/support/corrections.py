"""Corrections and contacts of a clip, for tests of the fixes and their writers."""

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.editing.correction import compute_correction
from motion_judge.editing.editable_rig import create_editable_rig
from motion_judge.motion.intervals import find_runs
from motion_judge.schema.config import Config


def derive_correction(clip, changed):
    (analysis,) = analyze_clips([clip], Config())
    return compute_correction(analysis, create_editable_rig(analysis), create_editable_rig(analysis, changed))


def get_contact_intervals(clip):
    """Return the contact intervals of each foot of a clip that uses the demo skeleton."""
    contact_masks = estimate_contacts(analyze_clips([clip], Config())[0]).foot_mask.T
    return {
        bone: list(map(tuple, find_runs(mask)))
        for bone, mask in zip(("LeftFoot", "RightFoot"), contact_masks, strict=True)
    }
