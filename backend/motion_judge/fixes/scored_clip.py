"""Analyses and scores one of several versions of a clip, with its large arrays paged out."""

from dataclasses import dataclass

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback
from motion_judge.editing.paging import page_out, release_pages_periodically
from motion_judge.motion.clip import Clip
from motion_judge.profiles.manifest import load_profile
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult
from motion_judge.scoring.scorer import score_clips


@dataclass(frozen=True, eq=False)
class ScoredClip:
    """One version of the clip, with its analysis and result."""

    analysis: ClipAnalysis
    result: ClipResult

    @property
    def clip(self) -> Clip:
        return self.analysis.clip


def analyze_version(clip: Clip, config: Config, profile: str = "humanoid") -> ClipAnalysis:
    """Return the analysis of `clip`. Raise JudgeError if its settings or its rig are invalid."""
    page_out(clip)
    (analysis,) = analyze_clips([clip], config, load_profile(profile)[1].creature)
    if isinstance(analysis, JudgeError):
        raise JudgeError(f"{clip.source}: {analysis}")
    page_out(analysis)
    return analysis


def score_analysis(
    analysis: ClipAnalysis, device: str, profile: str, progress: ProgressCallback | None = None
) -> ClipResult:
    """Return the result of `analysis`, and page out the arrays that scoring cached in it."""
    with release_pages_periodically():
        (result,) = score_clips([analysis.clip], device=device, profile=profile, progress=progress, analyses=[analysis])
    page_out(analysis)
    return result


def score_version(
    clip: Clip, config: Config, device: str, profile: str = "humanoid", progress: ProgressCallback | None = None
) -> ScoredClip:
    """Analyse and score `clip`. Raise JudgeError as `analyze_version` does."""
    analysis = analyze_version(clip, config, profile)
    return ScoredClip(analysis, score_analysis(analysis, device, profile, progress))
