"""Converts clips to window embeddings for a given profile, encoder, window length and body tier."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePath

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.common.array_types import FloatArray
from motion_judge.common.errors import JudgeError
from motion_judge.fmd.encoder import (
    DEFAULT_WINDOW,
    ENCODER_MANIFEST,
    MAX_WINDOW,
    MIN_WINDOW,
    WindowEncoder,
    compute_window_layout,
)
from motion_judge.fmd.features import BODY_TIERS, compute_creature_features, compute_humanoid_features
from motion_judge.fmd.statistics import (
    STATISTICS_SUFFIX,
    Embeddings,
    FmdMethod,
    SetStatistics,
    accumulate_statistics,
    load_statistics,
)
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.resampling import get_resample_indices, interpolate_vectors
from motion_judge.profiles.manifest import load_profile
from motion_judge.rig.canonical_motion import MODEL_FPS
from motion_judge.rig.joint_motion import JointMotion

BUILT_IN_REFERENCE = "built-in"
_FEATURE_RADIUS_FRAMES = 16  # frames on either side that a feature depends on


def has_legs(joint_motion: JointMotion) -> bool:
    return joint_motion.canonical is None or joint_motion.canonical.has_roles("left_lower_leg", "right_lower_leg")


def get_reference_path(profile: Path, tier: str) -> Path:
    return (profile / ENCODER_MANIFEST).with_name(f"reference-{tier}{STATISTICS_SUFFIX}")


class ClipEmbedder:
    def __init__(
        self,
        profile: str = "humanoid",
        window: int = DEFAULT_WINDOW,
        body: str = "full",
        encoder: str = "transformer",
        device: str = "auto",
    ):
        self.profile_directory, manifest = load_profile(profile)
        self.creature = manifest.creature
        if not MIN_WINDOW <= window <= MAX_WINDOW:
            raise JudgeError(f"The window must be {MIN_WINDOW} to {MAX_WINDOW} frames at 30 fps, not {window}.")
        if body not in (tiers := BODY_TIERS[:1] if self.creature else BODY_TIERS):
            raise JudgeError(f"The profile has no body tier '{body}'. Choose {' or '.join(tiers)}.")
        self.encoder = WindowEncoder(self.profile_directory, encoder, device)
        self.method = FmdMethod.model_validate(
            {"encoder": self.encoder.weights_hash, "architecture": encoder, "window": window, "body": body}
        )

    def load_reference(self) -> SetStatistics:
        """Load the profile's reference statistics: clean mocap for `humanoid`, otherwise its training motion."""
        if not (path := get_reference_path(self.profile_directory, self.method.body)).is_file():
            raise JudgeError(f"The profile has no reference for the {self.method.body} body. Give a reference set.")
        return self.validate_statistics(_load_cached_statistics(path, path.stat().st_mtime_ns), BUILT_IN_REFERENCE)

    def validate_statistics(self, statistics: SetStatistics, name: str) -> SetStatistics:
        """Return saved `statistics` if they match `self.method`. Otherwise raise a `JudgeError` that cites `name`."""
        # the encoder hash is checked last, as the least informative
        for field, stored in reversed(list(statistics.metadata.method)):
            if stored != (current := getattr(self.method, field)):
                raise JudgeError(
                    f"{name}: these statistics were measured with the {field} {stored}, and values with the {field} "
                    f"{current} do not compare with them. Use the same {field}, or give motion files instead."
                )
        if statistics.sample.shape[1] != self.encoder.embedding_size:
            raise JudgeError(f"{name}: these statistics are corrupted. Save them again.")
        return statistics

    def resample_poses(self, analysis: ClipAnalysis) -> tuple[FloatArray, FloatArray]:
        """Return world (rotations, positions) at 30 fps. For a humanoid, the rotations have no joints."""
        joint_motion = analysis.joint_motion
        if self.creature:
            return self.creature.resample_poses(joint_motion)
        if joint_motion.canonical is None:
            raise JudgeError(f"the rig is not humanoid ({analysis.rig.non_humanoid_reason}). Train a profile for it.")
        if self.method.body == "full" and not has_legs(joint_motion):
            raise JudgeError("the rig has no legs. Measure the upper body.")
        positions = interpolate_vectors(
            joint_motion.canonical.positions, get_resample_indices(len(joint_motion), joint_motion.fps, MODEL_FPS)
        )
        return positions[:, :0], positions

    def embed_clip(self, analysis: ClipAnalysis) -> Embeddings | None:
        """Return the embeddings of the clip's windows, or None if it is shorter than one window."""
        return self.embed_poses(
            f"{PurePath(analysis.clip.source).stem}/{analysis.clip.action}", *self.resample_poses(analysis)
        )

    def embed_poses(self, name: str, rotations: FloatArray, positions: FloatArray) -> Embeddings | None:
        if len(positions) < self.method.window:
            return None
        if self.creature:
            features = compute_creature_features(self.creature, rotations, positions)
        else:
            tier = self.method.body
            (features,) = map_chunks(
                lambda indices: (compute_humanoid_features(positions[indices], tier),),
                len(positions),
                _FEATURE_RADIUS_FRAMES,
            )
        starts, weights = compute_window_layout(len(features), self.method.window)
        values = self.encoder.encode_windows(features, starts, self.method.window)
        if not np.abs(values).max() < np.finfo(np.float16).max:
            raise JudgeError("the embeddings exceed the float16 range. Check the clip for extreme values.")
        return Embeddings(name, values, weights)

    def compute_statistics(self, clips: Iterable[Embeddings], name: str = "") -> SetStatistics:
        """Accumulate the statistics of `clips`. Raises `InsufficientDataError` if they hold too little motion."""
        return accumulate_statistics(clips, self.method, name)


@lru_cache(maxsize=4)
def _load_cached_statistics(path: Path, modified_time_ns: int) -> SetStatistics:
    return load_statistics(path)
