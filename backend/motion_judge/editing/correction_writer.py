"""Writes corrections to a copy of the source file, and verifies the copy by reading it back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from motion_judge.common.array_types import FloatArray
from motion_judge.common.atomic_write import write_atomically
from motion_judge.common.errors import JudgeError
from motion_judge.editing.correction import Correction
from motion_judge.editing.paging import map_paged_chunks, page_out
from motion_judge.formats.blender.scene_file import write_keys_with_blender
from motion_judge.formats.bvh import read_bvh, write_bvh
from motion_judge.formats.bvh.patcher import rewrite_bvh
from motion_judge.formats.clip_diff import ClipDiff
from motion_judge.formats.fbx.header import check_rewritable
from motion_judge.formats.fbx.patcher import rewrite_fbx
from motion_judge.formats.gltf.patcher import rewrite_gltf
from motion_judge.formats.npz import ARRAY_SUFFIXES
from motion_judge.formats.npz.patcher import list_array_output_suffixes, rewrite_arrays
from motion_judge.formats.registry import BLENDER_SUFFIXES, GLTF_SUFFIXES
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip
from motion_judge.motion.kinematics import local_to_world

POSITION_TOLERANCE = 0.005  # body sizes of joint position error in the copy: 4 mm on an adult
_WRITABLE_SUFFIXES = (".bvh", ".fbx", ".blend", *GLTF_SUFFIXES)

ClipCorrections = Sequence[tuple[Clip, Correction | None]]


class WriteVerificationError(JudgeError):
    """Raised when the file cannot represent some corrections. `reasons` lists only those."""

    def __init__(self, source: Path, reasons: dict[int, str]) -> None:
        super().__init__(f"{source}: {next(iter(reasons.values()))}")
        self.reasons = reasons  # keyed by index in the corrections


def validate_output_format(source: Path, output: Path) -> None:
    """Raise JudgeError unless a corrected copy of `source` can be written in the format of `output`."""
    source_suffix, suffix = source.suffix.lower(), output.suffix.lower()
    allowed_suffixes = dict.fromkeys(
        [source_suffix] * (source_suffix in _WRITABLE_SUFFIXES)
        + list_array_output_suffixes(source)
        + [".blend"] * (source_suffix in (".fbx", *BLENDER_SUFFIXES))
        + [".bvh"]
    )
    if suffix not in allowed_suffixes:
        raise JudgeError(
            f"{output}: a {source_suffix} file is written as {' or '.join(allowed_suffixes)}, "
            f"not '{suffix}'. Change the output's suffix."
        )
    if suffix == ".fbx" and source.is_file():
        check_rewritable(source)


def write_corrections(
    source: Path, output: Path, corrections: ClipCorrections, validate: Callable[[list[Clip]], None] | None = None
) -> list[Clip]:
    """Write `source` with `corrections` applied to `output`, and return the clips as read back from it.

    The clips in `corrections` must be untrimmed clips of `source`. `validate` receives the written clips before
    `output` is replaced, and may raise to prevent that.
    """
    validate_output_format(source, output)
    with write_atomically(output) as temporary_path:
        if output.suffix.lower() == ".blend":
            written_clips = _write_blend_file(source, corrections, temporary_path)
        else:
            diffs = [
                ClipDiff(clip, correction.apply_to_clip(clip) if correction else clip)
                for clip, correction in corrections
            ]
            written_clips = _rewrite_file(source, diffs, temporary_path, output.parent)
            page_out(*written_clips)
            if failures := dict(_find_verification_failures(corrections, diffs, written_clips)):
                raise WriteVerificationError(source, failures)
        written_clips = [
            replace(written_clip, source=source_clip.source, armature=source_clip.armature, action=source_clip.action)
            for written_clip, (source_clip, _) in zip(written_clips, corrections, strict=True)
        ]
        if validate:
            validate(written_clips)
    return written_clips


def _rewrite_file(source: Path, diffs: list[ClipDiff], temporary_path: Path, output_directory: Path) -> list[Clip]:
    """Write `diffs` to `temporary_path` in the format of its suffix, and return the resulting clips."""
    suffix = temporary_path.suffix.lower()
    if suffix in GLTF_SUFFIXES:
        return rewrite_gltf(source, diffs, temporary_path, output_directory)
    if suffix in ARRAY_SUFFIXES:
        return rewrite_arrays(source, diffs, temporary_path)
    if suffix == ".fbx":
        return rewrite_fbx(source, diffs, temporary_path)
    if len(diffs) > 1:
        raise JudgeError(
            f"{source}: the file has {len(diffs)} clips, but BVH holds one. Select one with --action or --armature."
        )
    (diff,) = diffs
    if source.suffix.lower() != ".bvh":
        write_bvh(diff.after, temporary_path)
        return [diff.after]
    rewrite_bvh(source, diff, temporary_path)
    page_out(diff)
    return [read_bvh(temporary_path)]


def _write_blend_file(source: Path, corrections: ClipCorrections, temporary_path: Path) -> list[Clip]:
    """Write `corrections` as keyframes with Blender, and return the resulting clips."""
    written_clips, reasons = write_keys_with_blender(
        source,
        [(clip, correction.save_npz if correction else None) for clip, correction in corrections],
        temporary_path,
    )
    if reasons:
        raise WriteVerificationError(source, reasons)
    return written_clips


def _measure_joint_distances(clip: Clip, other: Clip, bones: list[int]) -> FloatArray:
    """Return the (samples, bones) distances between the world positions of `bones` in two versions of a clip."""

    def measure_chunk(chunk: slice) -> tuple[FloatArray]:
        positions, other_positions = (
            local_to_world(version.skeleton.parents, version.rotations[chunk], version.positions[chunk], bones)[1]
            for version in (clip, other)
        )
        return (rot.compute_norm(positions - other_positions),)

    return map_paged_chunks(measure_chunk, len(clip))[0]


def _find_verification_failures(
    corrections: ClipCorrections, diffs: list[ClipDiff], written_clips: list[Clip]
) -> Iterator[tuple[int, str]]:
    """Yield (index, reason) for each written clip that differs from its corrected clip."""
    for index, ((_, correction), diff, clip) in enumerate(zip(corrections, diffs, written_clips, strict=True)):
        if correction is None:
            continue
        if len(clip) != len(diff.after):
            yield index, "the new keyframes would change the file's detected frame rate. Bake its animation first."
            continue
        bones = [clip.skeleton.names.index(name) for name in correction.names]
        distances = _measure_joint_distances(clip, diff.after, bones)
        if distances.max() > POSITION_TOLERANCE * correction.size:
            sample_index, bone = divmod(int(distances.argmax()), len(bones))
            yield (
                index,
                f"the file's channels cannot bring '{correction.names[bone]}' to its target position on frame "
                f"{clip.first_frame + sample_index * clip.frame_step:.0f}. Export it baked, with all channels "
                "and uniform scale.",
            )
