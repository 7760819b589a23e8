"""Converts a user's clips to training takes of one skeleton type, and selects the held-out split."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.motion.clip import Clip
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.creature import Creature
from motion_judge.rig.roles import ROLE_PARENTS, ROLES
from motion_judge.schema.config import Config
from motion_judge.training.data.dataset import TrainingTake, world_poses_to_clip
from motion_judge.training.data.skeleton_inference import infer_anatomy

MIN_DATASET_SECONDS = 15.0
_SET_NAME = "custom"
_MIN_CLIP_FRAMES = 16
_HELD_OUT_FRACTION = 0.2


@dataclass(frozen=True, eq=False)
class CreatureTake(TrainingTake):
    """A take whose bones are the joints of a `Creature`."""

    detail: FloatArray  # (frames, channels) from `Creature.compute_high_frequency_features`

    def slice_frames(self, start: int, count: int) -> "CreatureTake":
        return replace(self, clip=super().slice_frames(start, count).clip, detail=self.detail[start : start + count])


@dataclass(frozen=True)
class CustomDataset:
    takes: list[TrainingTake]
    creature: Creature | None  # None for humanoids
    skip_reasons: list[str]

    def get_split(self, held_out: bool) -> list[TrainingTake]:
        return [take for take in self.takes if take.held_out == held_out]


def build_custom_dataset(files: Iterable[tuple[list[Clip], Config]]) -> CustomDataset:
    """Build a dataset for the skeleton type with the most frames in `files`.

    All humanoid rigs count as one type. Raises `JudgeError` if less than `MIN_DATASET_SECONDS` of motion is usable.
    """
    files = list(files)
    analyses = [analysis for clips, config in files for analysis in analyze_clips(clips, config)]
    animated = [analysis for analysis in analyses if isinstance(analysis, ClipAnalysis) and not analysis.is_pose]
    frame_counts: Counter[tuple[str, ...]] = Counter()
    for animated_analysis in animated:
        frame_counts[_get_skeleton_key(animated_analysis)] += len(animated_analysis.joint_motion)
    skeleton_key = max(frame_counts, key=frame_counts.__getitem__, default=())
    creature = (
        infer_anatomy([analysis for analysis in animated if _get_skeleton_key(analysis) == skeleton_key])
        if skeleton_key
        else None
    )
    if creature:
        analyses = [analysis for clips, config in files for analysis in analyze_clips(clips, config, creature)]
    takes, skip_reasons = [], []
    for clip, analysis in zip((clip for clips, _ in files for clip in clips), analyses, strict=True):
        try:
            takes.append(_build_take(analysis, creature))
        except JudgeError as error:
            skip_reasons.append(f"{clip.source}: {clip.action}: {error}")
    if (seconds := sum(len(take.clip) for take in takes) / MODEL_FPS) < MIN_DATASET_SECONDS:
        raise JudgeError(
            f"The clips hold {seconds:.1f} s of motion, but a profile needs {MIN_DATASET_SECONDS:g} s. Add more clips."
        )
    return CustomDataset(_assign_splits(takes), creature, skip_reasons)


def _get_skeleton_key(analysis: ClipAnalysis) -> tuple[str, ...]:
    """Return the bone names of a non-humanoid rig, or an empty tuple for any humanoid."""
    return () if analysis.joint_motion.canonical else analysis.joint_motion.bone_names


def _build_take(analysis: ClipAnalysis | JudgeError, creature: Creature | None) -> TrainingTake:
    if isinstance(analysis, JudgeError):
        raise analysis
    if creature:
        names, parents = tuple(joint.bone for joint in creature.joints), creature.parents
        poses = creature.resample_poses(analysis.joint_motion)
    elif analysis.joint_motion.canonical:
        canonical = analysis.joint_motion.canonical.resample_poses()
        names, parents, poses = ROLES, ROLE_PARENTS, (canonical.rotations, canonical.positions)
    else:
        raise JudgeError("the rig is not humanoid, unlike the other clips. Train a separate profile for it.")
    if analysis.is_pose or len(poses[0]) < _MIN_CLIP_FRAMES:
        raise JudgeError("the clip is a single pose or is shorter than 0.5 s. Use a longer action.")
    clip = replace(world_poses_to_clip(names, parents, poses, MODEL_FPS), action=analysis.clip.action)
    if creature:
        return CreatureTake(
            clip, frozenset(), True, _SET_NAME, False, creature.compute_high_frequency_features(analysis.joint_motion)
        )
    roles = frozenset(
        role for role in analysis.rig.bones if analysis.clip.has_twist or not role.endswith(("hand", "head"))
    )
    return TrainingTake(clip, roles, not (analysis.ground_skip_reason or analysis.foot_skip_reason), _SET_NAME, False)


def _assign_splits(takes: Sequence[TrainingTake]) -> list[TrainingTake]:
    """Mark `_HELD_OUT_FRACTION` of `takes` as held out, selected by a hash of the action name.

    If their duration is far from that fraction, as with one or two takes, hold out the end of each take instead.
    """
    order = sorted(range(len(takes)), key=lambda index: zlib.crc32(takes[index].clip.action.encode(errors="replace")))
    held_out_indices = set(order[: int(np.ceil(_HELD_OUT_FRACTION * len(takes)))])
    held_out_fraction = sum(len(takes[index].clip) for index in held_out_indices) / sum(
        len(take.clip) for take in takes
    )
    if _HELD_OUT_FRACTION / 3 < held_out_fraction < 2 * _HELD_OUT_FRACTION:
        return [replace(take, held_out=index in held_out_indices) for index, take in enumerate(takes)]
    segments = []
    for take in takes:
        tail_length = round(_HELD_OUT_FRACTION * len(take.clip))
        tails = (
            [replace(take.slice_frames(len(take.clip) - tail_length, tail_length), held_out=True)]
            if tail_length >= _MIN_CLIP_FRAMES
            else []
        )
        segments += [take.slice_frames(0, len(take.clip) - tail_length * len(tails)), *tails]
    return segments
