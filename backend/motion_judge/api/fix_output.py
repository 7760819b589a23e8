"""Names, writes and verifies the copies that `fix` makes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np

from motion_judge.batch.inputs import find_files
from motion_judge.common.errors import JudgeError
from motion_judge.common.text import escape_surrogates
from motion_judge.editing.correction_writer import WriteVerificationError, validate_output_format, write_corrections
from motion_judge.editing.paging import iterate_paged_chunks
from motion_judge.fixes.pipeline import FixResult
from motion_judge.fixes.results import FixedClip
from motion_judge.formats.npz.patcher import get_output_name
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.schema.results import ClipResult

ROUNDING_TOLERANCE = 2e-5  # quaternion components or body sizes: 0.002 degrees or 0.02 mm, far below any threshold


def map_inputs_to_outputs(path: Path, output: Path) -> list[tuple[Path, Path]]:
    """Return an (input, output) path pair for each file that `path` denotes."""
    if not path.is_dir():
        if path.is_file():
            validate_output_format(path, output)
        return [(path, output)]
    input_root, output_root = path.resolve(), output.resolve()
    if input_root.is_relative_to(output_root) or output_root.is_relative_to(input_root) or output.is_file():
        raise JudgeError(
            f"--output '{output}' must be a directory that neither contains nor is inside the input directory '{path}'."
        )
    return [(file, output / file.with_name(get_output_name(file)).relative_to(path)) for file in find_files([path])]


def inherit_settings(written_clip: Clip, clip: Clip) -> Clip:
    """Return `written_clip` with the settings of `clip`. Contacts are renumbered, as a format may start at frame 0."""
    overrides, scale = dict(clip.overrides), written_clip.frame_step / clip.frame_step
    if contacts := overrides.get("contacts"):
        overrides["contacts"] = {
            bone: np.rint(written_clip.first_frame + (np.array(ranges) - clip.first_frame) * scale).astype(int).tolist()
            for bone, ranges in contacts.items()
        }
    return replace(written_clip, path=clip.path, overrides=overrides)


def write_verified_fixes(
    source: Path,
    output: Path,
    fixable: Sequence[tuple[Clip, FixResult]],
    judge_clip: Callable[[int, Clip], ClipResult],
    find_regression: Callable[[FixResult, ClipResult], str | None],
) -> list[FixedClip]:
    """Write the fixes to `output`, and score each clip that is read back differently than it was fixed.

    `judge_clip` receives an index into `fixable` and the written clip. A fix that the format cannot represent, or for
    whose written result `find_regression` returns a message, is dropped, and the write is repeated.
    """
    clips, fixes, results = [clip for clip, _ in fixable], [fix for _, fix in fixable], list[ClipResult]()

    def verify_clips(written_clips: list[Clip]) -> None:
        results.clear()
        rejection_reasons = {}
        for index, (clip, fixed, written_clip) in enumerate(zip(clips, fixes, written_clips, strict=True)):
            if _has_same_poses(clip, written_clip, 0, 0):
                results.append(fixed.before)
            elif _is_faithful_copy(fixed, written_clip):
                results.append(fixed.after)
            else:
                results.append(judge_clip(index, inherit_settings(written_clip, fixed.clip)))
            if fixed.correction and (regression := find_regression(fixed, results[-1])):
                rejection_reasons[index] = f"as the file holds it, it made the clip worse ({regression})."
        if rejection_reasons:
            raise WriteVerificationError(source, rejection_reasons)

    while True:
        try:
            write_corrections(
                source, output, [(clip, fix.correction) for clip, fix in zip(clips, fixes, strict=True)], verify_clips
            )
            break
        except WriteVerificationError as error:
            for index, reason in error.reasons.items():
                fixes[index] = replace(fixes[index], correction=None, messages=[f"The fix was dropped: {reason}"])
    return [
        create_written_entry(clip, fixed, after, output, is_fixed=fixed.correction is not None)
        for clip, fixed, after in zip(clips, fixes, results, strict=True)
    ]


def create_written_entry(clip: Clip, fixed: FixResult, after: ClipResult, output: Path, *, is_fixed: bool) -> FixedClip:
    """Return the report entry of the input `clip`, whose copy in `output` has the result `after`."""
    output_name = escape_surrogates(str(output))
    return FixedClip(
        source=clip.source,
        armature=clip.armature,
        action=clip.action,
        status="fixed" if is_fixed else "unchanged",
        output=output_name,
        messages=fixed.messages,
        before=fixed.before,
        after=after.model_copy(update={"source": output_name}),
    )


def _is_faithful_copy(fixed: FixResult, written_clip: Clip) -> bool:
    """Return whether `written_clip` differs from `fixed.clip` only by rounding, so that `fixed.after` is its result."""
    get_properties = attrgetter(
        "fps", "first_frame", "frame_step", "has_sparse_keys", "is_cyclic", "notes", "ignored_curves"
    )
    return (
        fixed.correction is not None
        and not (fixed.clip.scales or written_clip.scales)
        and get_properties(fixed.clip) == get_properties(written_clip)
        and _has_same_poses(fixed.clip, written_clip, ROUNDING_TOLERANCE, ROUNDING_TOLERANCE * fixed.correction.size)
    )


def _has_same_poses(clip: Clip, other: Clip, rotation_tolerance: float, position_tolerance: float) -> bool:
    """Return whether no local quaternion, up to its sign, and no local position differs by more than its tolerance."""

    def is_chunk_same(chunk: slice) -> bool:
        rotations, other_rotations = clip.rotations[chunk], other.rotations[chunk]
        signs = np.sign(rot.dot(rotations, other_rotations))[..., None]
        return bool(
            np.abs(rotations - signs * other_rotations).max() <= rotation_tolerance
            and np.abs(clip.positions[chunk] - other.positions[chunk]).max() <= position_tolerance
        )

    return clip.rotations.shape == other.rotations.shape and all(map(is_chunk_same, iterate_paged_chunks(len(clip))))


def create_rejected_entry(result: ClipResult) -> FixedClip:
    """Return the report entry for the error result `result`."""
    return FixedClip(**result.model_dump(include={"source", "armature", "action", "status", "error"}))
