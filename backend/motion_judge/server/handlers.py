"""The request handlers. Optional features are imported on first use, so that they do not delay the first score."""

from collections.abc import Callable
from typing import Any

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.errors import JudgeError
from motion_judge.schema.results import ClipResult
from motion_judge.scoring.scorer import score_clips
from motion_judge.server.overlay_data import build_overlay_data
from motion_judge.server.request import Reply, TaskContext
from motion_judge.server.style_handlers import (
    handle_style_drift,
    handle_style_generate,
    handle_style_map,
    handle_style_transfer,
)
from motion_judge.server.weight_overlay import build_weight_arrays


def handle_score(job: TaskContext) -> Reply:
    """Score every sampled clip."""
    analyses = job.analyze_clips(job.clips)
    return _build_clips_reply(job, analyses, score_clips(job.clips, analyses=analyses, **job.common_options))


def handle_compare(job: TaskContext) -> Reply:
    """Compare the first sampled clip, the target, with the second, its source."""
    from motion_judge.compare.comparison import compare_clips

    target, source = job.clips
    return _build_clips_reply(job, job.analyze_clips([target]), [compare_clips(source, target, **job.common_options)])


def _build_clips_reply(job: TaskContext, analyses: list[ClipAnalysis | JudgeError], results: list[ClipResult]) -> Reply:
    """Serialise `results` as in the JSON report, with overlay data in `view`, heat-N.npz and weight-N.npz."""
    clips = []
    for index, (analysis, result) in enumerate(zip(analyses, results, strict=True)):
        job.save_heat(index, result.heat)
        job.save_arrays(f"weight-{index}", build_weight_arrays(analysis))
        result.error = result.error and result.error.removeprefix(f"{result.source}: ")
        clips.append({**result.model_dump(mode="json", exclude={"heat"}), "view": build_overlay_data(analysis, result)})
    return {"clips": clips}


def handle_fix(job: TaskContext, **request: Any) -> Reply:
    """Fix the first clip as the FixRequest fields in `request` specify. Save any correction as correction.npz.

    If there is a second clip, it is the source of a retarget, and the first is repaired against it as a whole.
    """
    from motion_judge.compare.repair.pipeline import RepairResult, repair_clip
    from motion_judge.fixes.pipeline import fix_clip
    from motion_judge.fixes.request import FixRequest

    fix_request, (target, *sources) = FixRequest.model_validate(request), job.clips
    result = (
        repair_clip(sources[0], target, strength=fix_request.strength, **job.common_options)
        if sources
        else fix_clip(target, request=fix_request, **job.common_options)
    )
    if result.correction:
        result.correction.save_npz(job.directory / "correction.npz")
    statuses = [outcome.status for outcome in result.outcomes]
    contacts = result.retimed_contacts if isinstance(result, RepairResult) else {}
    return {
        "helped": result.correction is not None,
        "messages": result.messages,
        "outcomes": statuses,
        "contacts": contacts,
    }


def handle_fmd(job: TaskContext, reference: str, body: str) -> Reply:
    """Measure the FMD of all sampled clips as one set. An empty `reference` selects the built-in reference."""
    from motion_judge.api.fmd import measure_fmd
    from motion_judge.fmd.embedder import BUILT_IN_REFERENCE

    return measure_fmd(reference or BUILT_IN_REFERENCE, job.clips, body=body, **job.common_options).model_dump(
        mode="json"
    )


TASKS: dict[str, Callable[..., Reply]] = {
    "score": handle_score,
    "compare": handle_compare,
    "fix": handle_fix,
    "fmd": handle_fmd,
    "style_map": handle_style_map,
    "style_drift": handle_style_drift,
    "style_transfer": handle_style_transfer,
    "style_generate": handle_style_generate,
}
