"""The input (`CheckContext`) and the output (`Detection`) of every check."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.contact_points import ContactPoints
from motion_judge.common.array_types import FloatArray
from motion_judge.common.caching import cache_per_object
from motion_judge.inference.predictions import ModelPredictions, resample_to_clip_rate
from motion_judge.motion import rotations as rot
from motion_judge.motion.chunking import map_chunks
from motion_judge.motion.intervals import Interval
from motion_judge.rig.canonical_motion import CanonicalMotion
from motion_judge.rig.features import PROXY_ROLES, SIGNAL_ROLES
from motion_judge.rig.joint_motion import JointMotion
from motion_judge.rig.roles import ROLES
from motion_judge.schema.config import CheckName, Preset

BODY_SIZES_PER_LOG_SCALE = 0.4  # scaling a limb segment moves its skin about this far
CHUNK_MARGIN_STRIDES = 40  # difference strides of overlap between chunks; exceeds any filter's radius
# The indices in SIGNAL_ROLES of each role's signals, repeated to a common length; -1 for a role without any.
_ROLE_SIGNALS = np.array(
    [
        np.resize(
            [index for index, name in enumerate(SIGNAL_ROLES) if name == PROXY_ROLES.get(role, role)] or [-1],
            max(map(SIGNAL_ROLES.count, SIGNAL_ROLES)),
        )
        for role in ROLES
    ]
)


class CheckSkipped(Exception):
    """Raised when a check cannot run on a clip. The message is the reason reported to the user."""


class Thresholds(NamedTuple):
    """The magnitudes at which a detection is a warning and an error. Heat starts at `warning / 2`."""

    warning: float
    error: float


@dataclass(frozen=True)
class Detection:
    """One fault found by a check, in sample and joint indices of the clip's `JointMotion`."""

    interval: Interval
    joints: tuple[int, ...]  # in descending order of magnitude
    magnitude: float  # compared with the thresholds; lengths are centimetres at the standard body size
    value: float  # reported to the user, at the character's actual size
    unit: str
    message: str
    is_error: bool = False  # if true, the detection is an error regardless of `magnitude`
    bones: tuple[str, ...] = ()  # the names to report, where the bones are not `joints`, as fingers are not
    peak_index: int | None = None  # the worst sample; if None, `scoring.peaks` locates it


@dataclass(frozen=True, eq=False)
class CheckContext:
    """A clip's analysis, preset and model predictions, with cached values that checks share."""

    analysis: ClipAnalysis
    preset: Preset
    predictions: ModelPredictions | None  # None if the rig is neither humanoid nor the profile's rig
    whole: "CheckContext | None" = None  # the context of the clip, if this context is a chunk
    sample_offset: int = 0  # index in the clip of the first sample

    @property
    def joint_motion(self) -> JointMotion:
        return self.analysis.joint_motion

    @property
    def floor_height(self) -> float:
        return self.analysis.floor_height

    def require_humanoid(self) -> CanonicalMotion:
        """Return the canonical motion, or raise `CheckSkipped` if the rig is not humanoid."""
        if self.joint_motion.canonical is None:
            raise CheckSkipped(f"the rig is not humanoid: {self.analysis.rig.non_humanoid_reason}")
        return self.joint_motion.canonical

    def require_predictions(self) -> ModelPredictions:
        """Return the model predictions, or raise `CheckSkipped` if the models do not support the rig."""
        if self.predictions is None:
            self.require_humanoid()
        assert self.predictions
        return self.predictions

    def require_contacts(self) -> ContactPoints:
        """Return the contact points, or raise `CheckSkipped` if the clip has no feet or no ground."""
        if self.analysis.contacts is None:
            raise CheckSkipped("the rig has no legs" if self.joint_motion.canonical else "no feet were found")
        if self.analysis.ground_skip_reason:
            raise CheckSkipped(self.analysis.ground_skip_reason)
        return self.analysis.contacts

    def measure_in_chunks(self, measure: Callable[["CheckContext"], tuple[FloatArray, ...]]) -> tuple[FloatArray, ...]:
        """Evaluate `measure` on overlapping chunks and concatenate its per-sample arrays.

        `measure` may depend only on the joint motion and fault probabilities within `CHUNK_MARGIN_STRIDES` of a sample.
        """

        def measure_chunk(sample_slice: slice) -> tuple[FloatArray, ...]:
            if sample_slice == slice(0, len(self.joint_motion)):
                return measure(self)
            analysis = replace(self.analysis, joint_motion=self.joint_motion.slice_samples(sample_slice))
            return measure(CheckContext(analysis, self.preset, self.predictions, self, sample_slice.start))

        return map_chunks(
            measure_chunk, len(self.joint_motion), margin=CHUNK_MARGIN_STRIDES * self.joint_motion.difference_stride
        )

    @cache_per_object
    def get_fault_probabilities(self, kind: str) -> FloatArray:
        """Return the (samples, joints) probabilities of fault `kind`; NaN for joints outside the network's input."""
        joint_motion = self.joint_motion
        if not (self.predictions and joint_motion.canonical):
            return np.full((len(joint_motion), len(joint_motion.bone_names)), np.nan, np.float32)
        logits = resample_to_clip_rate(
            self.predictions.get_logits(kind), len(joint_motion), joint_motion.fps, self.sample_offset
        )
        signals = _ROLE_SIGNALS[joint_motion.canonical.role_mask]
        max_logits = reduce(np.maximum, (logits.take(indices, axis=1) for indices in signals.T))
        return (1 + np.tanh(max_logits / 2)) * np.where(signals[:, 0] < 0, np.float32(np.nan), np.float32(0.5))

    @cached_property
    def local_rotations(self) -> FloatArray:
        """`JointMotion.local_rotations`. They are cached here, so that they are freed when the checks end."""
        if self.whole:
            return self.whole.local_rotations[self.sample_offset :][: len(self.joint_motion)]
        return self.joint_motion.local_rotations

    @cached_property
    def delta_rotations(self) -> FloatArray:
        """(samples - stride, joints, 3) rotation vectors, in degrees, over one difference stride."""
        return self._compute_delta_rotations(self.joint_motion.difference_stride)

    @cached_property
    def half_stride_delta_rotations(self) -> FloatArray | None:
        """`delta_rotations` over half a stride; None for a humanoid rig or a stride under 2 samples.

        A gallop looks discontinuous at 30 fps, but is smooth at twice that rate.
        """
        return (
            None
            if self.joint_motion.canonical or self.joint_motion.difference_stride < 2
            else self._compute_delta_rotations(self.joint_motion.difference_stride // 2)
        )

    @cached_property
    def deformation_deltas(self) -> FloatArray | None:
        """(samples - stride, 2 * joints, 3) changes of each joint's offset, then of its log scale, in body sizes.

        None for a rigid skeleton.
        """
        if (deformation := self.analysis.deformation) is None:
            return None
        values = np.concatenate([deformation.offsets, deformation.log_scales * BODY_SIZES_PER_LOG_SCALE], axis=1)
        stride = self.joint_motion.difference_stride
        return values[stride:] - values[:-stride]

    def _compute_delta_rotations(self, stride: int) -> FloatArray:
        local_rotations = self.local_rotations
        return np.degrees(
            rot.quat_to_rotvec(rot.get_relative_quats(local_rotations[:-stride], local_rotations[stride:]))
        )

    def format_bone_names(self, joints: Iterable[int]) -> str:
        """Format the bone names of `joints` as 'A', 'A and B', 'A, B and C' or 'A, B and 2 more'."""
        names = [self.joint_motion.bone_names[joint] for joint in joints]
        if len(names) > 3:
            names[2:] = [f"{len(names) - 2} more"]
        return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


@dataclass(frozen=True)
class Check:
    """A named detector with its default thresholds for each preset."""

    name: CheckName
    detector: Callable[[CheckContext, Thresholds], Iterator[Detection]]
    mocap: Thresholds
    game: Thresholds
    stylised: Thresholds
    requires_motion: bool = True  # False if the check also applies to stepped blocking


def conjugate_verb(verb: str, joints: tuple[int, ...]) -> str:
    """Return `verb` in the singular ('slides') for one joint, and in the plural ('slide') otherwise."""
    return f"{verb}s" if len(joints) == 1 else verb
