"""Computes the FMD that `score` reports, between one clip and the profile's reference."""

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.errors import JudgeError
from motion_judge.fmd.embedder import ClipEmbedder, has_legs
from motion_judge.fmd.encoder import DEFAULT_WINDOW
from motion_judge.fmd.estimation import compute_noise_floor, estimate_fmd
from motion_judge.fmd.results import describe_fmd
from motion_judge.fmd.statistics import InsufficientDataError
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.schema.results import ClipFmd


def compute_clip_fmd(analysis: ClipAnalysis, profile: str, device: str) -> ClipFmd:
    """Return the clip's FMD, or the reason why it has none.

    A rig without legs uses the upper-body tier. The encoder is not loaded for a clip shorter than two windows.
    """
    try:
        if (len(analysis.joint_motion) - 1) / analysis.joint_motion.fps * MODEL_FPS + 1 < 2 * DEFAULT_WINDOW - 0.01:
            raise InsufficientDataError
        embedder = ClipEmbedder(profile, body="full" if has_legs(analysis.joint_motion) else "upper", device=device)
        reference, candidate = (
            embedder.load_reference(),
            embedder.compute_statistics(filter(None, [embedder.embed_clip(analysis)])),
        )
    except JudgeError as error:
        reason = "too short" if isinstance(error, InsufficientDataError) else str(error)
        return ClipFmd(reason=reason, reading=reason)
    fmd, noise_floor = (
        round(estimate_fmd(reference, candidate).fmd, 2),
        round(compute_noise_floor(reference, candidate), 2),
    )
    return ClipFmd(
        fmd=fmd, noise_floor=noise_floor, encoder=embedder.method.encoder, reading=describe_fmd(fmd, noise_floor)
    )
