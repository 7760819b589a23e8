"""Style mapping, transfer and generation on files, as `motion-judge style` does."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.api.fix_output import inherit_settings
from motion_judge.batch.inputs import InputFile, PathName, ReadResult, create_inputs, find_files
from motion_judge.batch.outputs import check_outputs
from motion_judge.common.atomic_write import write_atomically
from motion_judge.common.errors import JudgeError
from motion_judge.common.progress import ProgressCallback, scale_progress
from motion_judge.common.text import escape_surrogates
from motion_judge.editing.correction_writer import validate_output_format, write_corrections
from motion_judge.fixes.scored_clip import score_version
from motion_judge.formats.bvh import write_bvh
from motion_judge.formats.selection import Selection
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config
from motion_judge.schema.results import FailOn, Report
from motion_judge.style.decomposition import validate_style_clip
from motion_judge.style.generation import generate_motion
from motion_judge.style.results import StyleEntry, StyleMap
from motion_judge.style.style_map import check_clip_count, map_styles
from motion_judge.style.transfer import transfer_style


def map_style_files(
    *paths: PathName,
    armature: str | None = None,
    action: str | None = None,
    config: PathName | Config | None = None,
    device: str = "auto",
    progress: ProgressCallback | None = None,
) -> StyleMap:
    """Build the style map of all clips in `paths`. A clip that cannot be mapped gets the status "refused"."""
    files, clips = create_inputs(find_files(paths), config), list[ClipAnalysis | StyleEntry]()
    check_clip_count(len(files))
    for index, file in enumerate(files):
        scale_progress(progress, 0, 0.5)(index / len(files))
        clips += _analyze_file(file, Selection(armature, action))
        check_clip_count(len(clips))
    return map_styles(clips, device=device, progress=scale_progress(progress, 0.5, 1))


def transfer_style_file(
    content: PathName,
    style: PathName,
    output: PathName,
    *,
    overwrite: bool = False,
    armature: str | None = None,
    action: str | None = None,
    style_action: str | None = None,
    strength: float = 1.0,
    variation: float = 0.0,
    config: PathName | Config | None = None,
    fail_on: FailOn | None = None,
    device: str = "auto",
    progress: ProgressCallback | None = None,
) -> Report:
    """Write a copy of `content` to `output` with one action in the style of `style`, and score that action."""
    content_file, style_file = create_inputs([Path(content), Path(style)], config, fail_on)
    check_outputs([Path(output)], [content_file.path, style_file.path], overwrite)
    validate_output_format(Path(content), Path(output))
    content_analysis = _load_single_clip(content_file, Selection(armature, action), "--action")
    style_analysis = _load_single_clip(style_file, Selection(action=style_action), "--style-action")
    styled = transfer_style(
        content_analysis, style_analysis, strength=strength, variation=variation, device=device, progress=progress
    )
    clip, correction, notes = content_analysis.clip, styled.correction, styled.notes
    del content_analysis, styled  # scoring a long take needs the memory
    (written_clip,) = write_corrections(Path(content), Path(output), [(clip, correction)])
    return _score_output(inherit_settings(written_clip, clip), Path(output), notes, content_file, device)


def generate_style_file(
    style: PathName,
    output: PathName,
    *,
    overwrite: bool = False,
    style_action: str | None = None,
    rig: PathName | None = None,
    path: ArrayLike | None = None,
    seconds: float | None = None,
    seed: int = 0,
    variation: float = 0.0,
    config: PathName | Config | None = None,
    fail_on: FailOn | None = None,
    device: str = "auto",
    progress: ProgressCallback | None = None,
) -> Report:
    """Generate motion in the style of `style`, write it to `output` as BVH, and score it.

    The skeleton is that of `rig`, or of `style` if `rig` is None. `path` holds (n, 3) points in that file's axes and
    units.
    """
    style_file, rig_file = create_inputs([Path(style), Path(rig or style)], config, fail_on)
    check_outputs([Path(output)], [style_file.path, rig_file.path], overwrite)
    if Path(output).suffix.lower() != ".bvh":
        raise JudgeError(f"{output}: generated motion is written as .bvh. Use that suffix, or use the add-on.")
    style_analysis = _load_single_clip(style_file, Selection(action=style_action), "--style-action")
    rig_analysis = _load_rig_clip(rig_file) if rig else None
    styled = generate_motion(
        style_analysis,
        rig=rig_analysis,
        path=path,
        seconds=seconds,
        seed=seed,
        variation=variation,
        device=device,
        progress=progress,
    )
    with write_atomically(Path(output)) as temporary_path:
        write_bvh(styled.clip, temporary_path)
    stem = escape_surrogates(Path(output).stem)
    clip = replace(styled.clip, armature=stem, action=stem, first_frame=0, frame_step=1.0, notes=())
    return _score_output(clip, Path(output), styled.notes, rig_file, device)


def _analyze_file(file: InputFile, selection: Selection) -> Iterator[ClipAnalysis | StyleEntry]:
    """Yield the analysis of each selected clip of `file`, and then an entry for each error."""
    clips, error_results, _ = file.read_selection(selection)
    for clip, analysis in zip(clips, analyze_clips(clips, file.settings) if clips else [], strict=True):
        if isinstance(analysis, JudgeError):
            error_results.append(file.create_error_result(analysis, clip.armature, clip.action))
        else:
            yield analysis
    for result in error_results:
        yield StyleEntry(**result.model_dump(include={"source", "armature", "action", "status", "error"}))


def _read_clips(file: InputFile, selection: Selection) -> ReadResult:
    """Read `file`. Raise JudgeError if none of its selected clips is readable."""
    result = file.read_selection(selection)
    if not result.clips:
        raise JudgeError(result.error_results[0].error)
    return result


def _load_single_clip(file: InputFile, selection: Selection, option: str) -> ClipAnalysis:
    """Return the analysis of the one selected clip. If several match, raise JudgeError, naming `option`."""
    clips, error_results, _ = _read_clips(file, selection)
    if len(actions := [clip.action for clip in clips] + [result.action or "" for result in error_results]) > 1:
        names = ", ".join(actions[:12]) + ", ..." * (len(actions) > 12)
        raise JudgeError(f"{file.name}: it has {len(actions)} clips ({names}). Choose one with {option}.")
    return validate_style_clip(clips[0], file.settings)


def _load_rig_clip(file: InputFile) -> ClipAnalysis:
    """Return the longest animated clip of `file`, preferring clips with a ground plane. Static poses are skipped."""
    analyses = analyze_clips(_read_clips(file, Selection()).clips, file.settings)
    animated_analyses = [
        analysis for analysis in analyses if isinstance(analysis, ClipAnalysis) and not analysis.is_pose
    ]
    if not animated_analyses:
        raise JudgeError(f"{file.name}: the rig has only static poses. Use a file with an action that moves.")
    return max(animated_analyses, key=lambda analysis: (not analysis.ground_skip_reason, len(analysis.joint_motion)))


def _score_output(clip: Clip, output: Path, notes: tuple[str, ...], source: InputFile, device: str) -> Report:
    result = score_version(replace(clip, source=escape_surrogates(str(output))), source.settings, device).result
    result.notes += notes
    return Report(clips=[result])
