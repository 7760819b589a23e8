"""Reads the training sets as takes: clips on the canonical roles at 30 fps, each with its set name and split."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motion_judge.analysis.clip_analysis import analyze_clips
from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.formats.registry import read_clips
from motion_judge.motion import rotations as rot
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.motion.kinematics import world_to_local
from motion_judge.rig.canonical_motion import CanonicalMotion, clip_to_canonical_motion
from motion_judge.rig.roles import ROLE_INDEX, ROLE_PARENTS, ROLES
from motion_judge.schema.config import Config

MOCAP_SET_WEIGHTS = {"cmu": 0.27, "cmu-daz": 0.4, "accad": 0.23, "o3de": 0.1}  # sampling probabilities
# The mocap of the flows. They model foot contacts, so cmu-full replaces its retargeted copy cmu-daz.
FLOW_SET_WEIGHTS = {"cmu": 0.17, "cmu-full": 0.33, "accad": 0.18, "o3de": 0.08, "rocketbox": 0.16, "100style": 0.08}
FOOT_SKATE_SETS = ("cmu-daz",)  # retargeted without foot locks, so their step features are masked
_MIN_TAKE_FRAMES = 12
_PAIRED_SUBJECTS = {"19": "18", "21": "20", "23": "22", "34": "33"}  # CMU subjects who performed together


@dataclass(frozen=True, eq=False)
class TrainingTake:
    """One training clip. Its bones are `ROLES` on the canonical axes, in body sizes with Y up."""

    clip: Clip
    roles: frozenset[str]  # the roles that the original rig had
    has_valid_steps: bool  # whether the foot positions relative to the ground are reliable
    set_name: str  # a mocap set or a keyframed pack
    held_out: bool

    @property
    def is_keyframed(self) -> bool:
        return not is_mocap_set(self.set_name)

    def compute_canonical_motion(self) -> CanonicalMotion:
        """Recompute the canonical motion with the same code path as for a user's clip."""
        return clip_to_canonical_motion(
            self.clip, {role: ROLE_INDEX[role] for role in ROLES if role in self.roles}, "y"
        )

    def slice_frames(self, start: int, count: int) -> "TrainingTake":
        indices = slice(start, start + count)
        return self.replace_poses(self.clip.rotations[indices], self.clip.positions[indices])

    def replace_poses(self, rotations: FloatArray, positions: FloatArray) -> "TrainingTake":
        clip = replace(self.clip, rotations=rotations.astype(np.float32), positions=positions.astype(np.float32))
        return replace(self, clip=clip)


def is_mocap_set(set_name: str) -> bool:
    return set_name in MOCAP_SET_WEIGHTS or set_name in FLOW_SET_WEIGHTS


def is_held_out(set_name: str, name: str) -> bool:
    """Return whether the take `name` of `set_name` is in the held-out split.

    The CMU sets are split identically by subject, and the other sets by take. A tenth of the mocap and a fifth of the
    keyframed actions are held out.
    """
    if set_name.startswith("cmu"):
        subject = name.split("_")[0]
        name = _PAIRED_SUBJECTS.get(subject, subject)
    elif set_name == "rocketbox":  # a take can exist for both the female and the male body
        name = name.removeprefix("f_").removeprefix("m_")
    return zlib.crc32(name.encode()) % (10 if is_mocap_set(set_name) else 5) == 0


def create_missing_sets_error(directory: Path, set_names: list[str]) -> JudgeError:
    return JudgeError(f"{directory} has no motion in {', '.join(set_names)}. Give the directory of the training sets.")


def read_takes(directory: Path) -> Iterator[TrainingTake]:
    """Yield the takes in `directory` that train every network but the flows: MOCAP_SET_WEIGHTS and `keyframed`."""
    sets = [(name, sorted((directory / name).glob("*.bvh"))) for name in MOCAP_SET_WEIGHTS]
    sets += [(pack.name, sorted(pack.glob("*.gl*"))) for pack in sorted((directory / "keyframed").glob("*/"))]
    missing = [name for name, files in sets if not files] or ["keyframed"] * (len(sets) == len(MOCAP_SET_WEIGHTS))
    if missing:
        raise create_missing_sets_error(directory, missing)
    for set_name, files in sets:
        for path in files:
            yield from read_file_takes(set_name, path)


def read_file_takes(set_name: str, path: Path) -> Iterator[TrainingTake]:
    """Yield every humanoid take of at least `_MIN_TAKE_FRAMES` in the file at `path`."""
    for analysis in analyze_clips(read_clips(path), Config(up="y")):
        if isinstance(analysis, JudgeError) or analysis.is_pose or analysis.joint_motion.canonical is None:
            continue
        clip = canonical_to_clip(analysis.joint_motion.canonical.resample_poses(), analysis.clip)
        has_valid_steps = bool(analysis.part_mask[-1]) and set_name not in FOOT_SKATE_SETS
        if len(clip) >= _MIN_TAKE_FRAMES:
            roles = frozenset(analysis.rig.bones)
            yield TrainingTake(clip, roles, has_valid_steps, set_name, is_held_out(set_name, clip.action))


def canonical_to_clip(canonical: CanonicalMotion, source_clip: Clip) -> Clip:
    """Convert `canonical` to a clip whose bones are `ROLES`, with the source and action names of `source_clip`."""
    clip = world_poses_to_clip(ROLES, ROLE_PARENTS, (canonical.rotations, canonical.positions), canonical.fps)
    return replace(clip, source=source_clip.source, action=source_clip.action)


def world_poses_to_clip(
    names: tuple[str, ...], parents: tuple[int, ...], poses: tuple[FloatArray, FloatArray], fps: float
) -> Clip:
    """Return the clip with the world rotations and positions `poses`. Its rest pose has no rotation."""
    rotations, positions = world_to_local(parents, *poses)
    skeleton = Skeleton(names, parents, np.tile(rot.IDENTITY, (len(names), 1)), positions[0], 0 * positions[0])
    return Clip(skeleton, rot.align_quat_signs(rotations), positions, fps)
