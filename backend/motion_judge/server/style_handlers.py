"""The style request handlers. The style clip is the first clip of `file` or, without one, the last sampled clip."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from motion_judge.common.errors import JudgeError
from motion_judge.formats.registry import read_clips
from motion_judge.motion.clip import Clip
from motion_judge.server.request import Reply, TaskContext

if TYPE_CHECKING:
    from motion_judge.style.pose_application import StyledMotion


def handle_style_map(job: TaskContext) -> Reply:
    from motion_judge.style.style_map import map_styles

    return map_styles(job.clips, **_get_style_options(job)).model_dump(
        mode="json", exclude={"clips": {"__all__": {"code"}}}
    )


def handle_style_drift(job: TaskContext, file: str) -> Reply:
    from motion_judge.style.embeddings import measure_style_drift

    drift = measure_style_drift(job.clips[0], _load_style_clip(job, file), **_get_style_options(job))
    job.save_heat(0, {"drift": drift.heat})
    return drift.model_dump(mode="json", exclude={"heat"})


def handle_style_transfer(job: TaskContext, file: str, strength: float, variation: float) -> Reply:
    from motion_judge.style.transfer import transfer_style

    content, style = job.clips[0], _load_style_clip(job, file)
    return _save_styled_motion(
        job, transfer_style(content, style, strength=strength, variation=variation, **_get_style_options(job))
    )


def handle_style_generate(
    job: TaskContext, file: str, path: list[list[float]], seconds: float | None, **varied: Any
) -> Reply:
    """Generate motion on the first clip's rig, along `path` or for `seconds`. `varied` holds `seed` and `variation`."""
    from motion_judge.style.generation import generate_motion

    trajectory_options: dict[str, Any] = {"path": np.array(path) if path else None, "seconds": seconds}
    return _save_styled_motion(
        job,
        generate_motion(
            _load_style_clip(job, file), rig=job.clips[0], **trajectory_options, **varied, **_get_style_options(job)
        ),
    )


def _load_style_clip(job: TaskContext, file: str) -> Clip:
    return read_clips(Path(file))[0] if file else job.clips[-1]


def _get_style_options(job: TaskContext) -> dict[str, Any]:
    """Return the common options without `profile`, because the style models support only humanoids."""
    return {name: value for name, value in job.common_options.items() if name != "profile"}


def _save_styled_motion(job: TaskContext, styled: "StyledMotion") -> Reply:
    """Save the correction of `styled` as correction.npz and return the reply. Raise JudgeError if it has none."""
    if styled.correction is None:
        raise JudgeError("That would change nothing. Choose another style, or raise the strength.")
    styled.correction.save_npz(job.directory / "correction.npz")
    return {"notes": styled.notes, "samples": len(styled.clip), "held_frame": styled.held_frame}
