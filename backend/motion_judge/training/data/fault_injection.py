"""Injects labelled faults into takes to train the fault classifier. The benchmarks use a separate injector."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import butter, sosfiltfilt

from motion_judge.common.array_types import BoolArray, FloatArray, IntArray, to_float32
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import smoothstep
from motion_judge.rig.features import FAULT_KINDS, PROXY_ROLES, SIGNAL_ROLES, SIGNALS, sigma_to_smoothing_label
from motion_judge.rig.roles import LIMB_BY_ROLE, LIMB_ROLES, PARENT_BY_ROLE, ROLE_INDEX, ROLES
from motion_judge.training.data.augmentation import simulate_resampling, smooth_take
from motion_judge.training.data.dataset import TrainingTake

POSITIVE_LABEL, IGNORE_LABEL = 100, -1  # labels are percentages; the loss skips `IGNORE_LABEL`
_OBSERVED_ROLES = [role for role in ROLES if not role.endswith("toes")]


def _sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass
class FaultInjector:
    """Mutable poses of a take, and their (frames, SIGNALS, FAULT_KINDS) labels: 0 to 100, or `IGNORE_LABEL`."""

    rotations: FloatArray
    positions: FloatArray
    labels: IntArray
    roles: list[str]
    rng: Generator

    def label_fault(
        self,
        kind: str,
        role: str,
        positive_frames: slice | BoolArray,
        ignored_frames: slice | BoolArray,
        is_translation: bool = False,
    ) -> None:
        """Label `positive_frames` on the signal of `role`, and exclude `ignored_frames` from the loss.

        For a lower limb, the exclusion also covers the signal of the child joint.
        """
        labels = self.labels[..., FAULT_KINDS.index(kind)]
        observed_role = PROXY_ROLES.get(role, role)
        joint_signal = SIGNALS.index("hips.step") if is_translation else SIGNAL_ROLES.index(observed_role)
        affected_signals = [
            index
            for index, signal_role in enumerate(SIGNAL_ROLES)
            if signal_role == observed_role
            or (PARENT_BY_ROLE.get(signal_role) == observed_role and "lower" in observed_role)
        ]
        for signal in affected_signals:
            labels[ignored_frames, signal] = np.where(
                labels[ignored_frames, signal] == POSITIVE_LABEL, POSITIVE_LABEL, IGNORE_LABEL
            )
        labels[positive_frames, joint_signal] = POSITIVE_LABEL

    def rotate_joint(self, role: str, rotvecs: FloatArray) -> None:
        self.rotations[:, ROLE_INDEX[role]] = rot.multiply_quats(
            self.rotations[:, ROLE_INDEX[role]], rot.rotvec_to_quat(rotvecs)
        )

    def sample_axis(self, role: str) -> FloatArray:
        """Return a random unit axis, with a reduced Y for a lower limb, whose twist belongs to the child."""
        return rot.normalize_vectors(self.rng.normal(size=3) * [1, 0.3 if "lower" in role else 1, 1])

    def sample_interval(self, min_length: int, max_length: int) -> tuple[int, int]:
        """Return a random (start, stop) frame range inside the take, shorter than `max_length`."""
        frame_count = len(self.rotations)
        length = min(int(self.rng.integers(min_length, max_length)), frame_count)
        start = int(self.rng.integers(0, frame_count - length + 1))
        return start, start + length

    def inject_pop(self) -> None:
        """Add a spike of 1 to 3 frames, or a constant or decaying step, to one random joint."""
        rng, frame_count = self.rng, len(self.rotations)
        frame, role = int(rng.integers(2, frame_count - 4)), str(rng.choice(self.roles))
        elapsed = np.arange(frame_count) - frame
        duration = int(rng.choice([1, 1, 1, 2, 3, frame_count]))
        envelope = (elapsed >= 0) * (elapsed < duration) * np.exp(-np.maximum(elapsed, 0) / rng.choice([8, 1e9]))
        degrees = _sample_log_uniform(rng, 8, 70)
        is_translation = role == "hips" and rng.random() < 0.6
        if is_translation:
            self.positions[:, 0] += envelope[:, None] * self.sample_axis(role) * degrees / 130
        else:
            self.rotate_joint(role, envelope[:, None] * self.sample_axis(role) * np.radians(degrees))
        for edge in (frame, frame + duration) if frame + duration < frame_count else (frame,):
            self.label_fault("pop", role, slice(edge - 1, edge + 1), slice(max(edge - 2, 0), edge + 3), is_translation)

    def inject_splice(self) -> None:
        """Insert a cut to a later frame of the take, and label a pop on each joint that jumps more than 12 degrees."""
        frame_count = len(self.rotations)
        frame, source_frame = int(self.rng.integers(3, frame_count - 3)), int(self.rng.integers(4, frame_count - 3))
        if source_frame < frame + 3 or self.labels[..., FAULT_KINDS.index("pop")].any():
            return
        indices = np.r_[
            np.arange(frame),
            np.clip(np.arange(source_frame, source_frame + frame_count - frame), 0, 2 * frame_count - 2),
        ]
        indices = np.minimum(indices, np.abs(2 * frame_count - 2 - indices))
        jump_degrees = np.degrees(rot.compute_angle(self.rotations[frame], self.rotations[source_frame]))
        self.rotations[:] = self.rotations[indices]
        self.positions[:, 0, 1] = self.positions[indices, 0, 1]
        labels = self.labels[..., FAULT_KINDS.index("pop")]
        labels[frame - 2 : frame + 3] = labels[max(frame + frame_count - source_frame - 3, 0) :] = IGNORE_LABEL
        labels[
            frame - 1 : frame + 1,
            [
                index
                for index, role in enumerate(SIGNAL_ROLES)
                if jump_degrees[ROLE_INDEX[role]] > 12 and role != "hips"
            ],
        ] = POSITIVE_LABEL

    def inject_jitter(self) -> None:
        """Add white, low-pass filtered or sinusoidal noise to one joint, one limb or all joints."""
        rng, frame_count = self.rng, len(self.rotations)
        start, stop = self.sample_interval(12, 110)
        selected_role = str(rng.choice(self.roles))
        roles = [
            [selected_role],
            [role for role in LIMB_ROLES[LIMB_BY_ROLE[selected_role]] if role in self.roles],
            self.roles,
        ][rng.choice(3, p=[0.75, 0.15, 0.1])]
        envelope = np.zeros(frame_count)
        envelope[start:stop] = 1
        envelope = gaussian_filter1d(envelope, rng.uniform(0.1, 3))
        degrees, noise_selector = _sample_log_uniform(rng, 1.1, 9), rng.random()
        for role in roles:
            noise = rng.normal(size=(frame_count, 3)) * (self.sample_axis(role) if rng.random() < 0.3 else 1)
            if noise_selector < 0.2:
                noise = gaussian_filter1d(noise, 0.5, axis=0)
            elif noise_selector < 0.3:
                noise = 0.2 * noise + np.sin(np.arange(frame_count)[:, None] * rng.uniform(1.8, 3)) * self.sample_axis(
                    role
                )
            self.rotate_joint(
                role, noise / np.sqrt((noise**2).sum(axis=1).mean()) * np.radians(degrees) * envelope[:, None]
            )
            self.label_fault("jitter", role, envelope > 0.7, gaussian_filter1d(envelope, 1.5) > 0.03)

    def inject_invalid_pose(self) -> None:
        """Blend one joint out of its range of motion and back, by a twist or a hyperextension."""
        rng, frame_count = self.rng, len(self.rotations)
        role = str(
            rng.choice(
                [
                    candidate
                    for candidate in self.roles
                    if candidate.endswith(("hand", "foot", "head", "arm", "leg", "chest"))
                ]
            )
        )
        start, stop = self.sample_interval(15, max(min(90, int(0.6 * frame_count)), 16))
        frames = np.arange(frame_count)
        strength = smoothstep(np.minimum(frames - start + 1, stop - frames) / rng.uniform(2, 12))[:, None]
        if "lower" in role:
            hyperextension = np.radians(rng.uniform(15, 70)) * to_float32([-1 if "leg" in role else 1, 0, 0])
            joint_rotations = self.rotations[:, ROLE_INDEX[role]]
            joint_rotations[:] = rot.slerp_quats(
                joint_rotations, rot.rotvec_to_quat(hyperextension)[None], strength[:, 0]
            )
        else:
            twist_axis = [0, 0, 1] if "foot" in role and rng.random() < 0.5 else [0, 1, 0]
            axis = rot.normalize_vectors(
                twist_axis + rng.normal(0, 1 if rng.random() < 0.2 and "upper" not in role else 0.1, 3)
            )
            min_degrees = 75 if role.endswith(("hand", "arm", "head")) else 55
            self.rotate_joint(role, strength * axis * np.radians(rng.uniform(min_degrees, 180)) * rng.choice([-1, 1]))
        self.label_fault("pose", role, strength[:, 0] > 0.75, strength[:, 0] > 0)
        for kind in ("pop", "jitter"):
            self.label_fault(kind, role, slice(0), gaussian_filter1d(strength[:, 0] * (1 - strength[:, 0]), 1.5) > 0.01)


def _inject_over_smoothing(take: TrainingTake, labels: IntArray, rng: Generator) -> TrainingTake:
    """Apply a Gaussian, box or Butterworth filter to `take`, and fill `labels` with a value that grows with sigma.

    Procedural and spline animation has an equally smooth trunk and arms, but unfiltered legs or static joints. 30% of
    the takes imitate this and keep a label of 0.
    """
    sigma, filter_selector = _sample_log_uniform(rng, 1.2, 9), rng.random()
    kernel = None
    if filter_selector < 0.2:
        kernel = np.ones(2 * round(1.7 * sigma) + 1)
    elif filter_selector < 0.45:
        impulse = np.eye(1, 2 * int(6 * sigma) + 21, int(6 * sigma) + 10)[0]
        kernel = sosfiltfilt(butter(2, min(0.33 / sigma, 0.9), output="sos"), impulse)
    filtered = smooth_take(take, sigma, kernel)
    if rng.random() < 0.3:
        leg_mask = np.array([role.endswith(("leg", "foot", "toes")) for role in ROLES])[:, None]
        if rng.random() < 0.6:
            return take.replace_poses(
                np.where(leg_mask, smooth_take(take, rng.uniform(0.3, 0.8)).clip.rotations, filtered.clip.rotations),
                filtered.clip.positions,
            )
        static_mask = rng.random((len(ROLES), 1)) < rng.uniform(0.4, 0.9)
        return take.replace_poses(
            np.where(static_mask, filtered.clip.rotations[0], filtered.clip.rotations), filtered.clip.positions
        )
    labels[:] = round(POSITIVE_LABEL * sigma_to_smoothing_label(sigma))
    rounding_noise = np.radians(rng.choice([0, 0, 0.003, 0.03]))  # simulates an export with few decimals
    return take.replace_poses(
        rot.normalize_vectors(
            filtered.clip.rotations + rng.normal(0, rounding_noise / 2, filtered.clip.rotations.shape)
        ),
        filtered.clip.positions,
    )


def inject_faults(
    take: TrainingTake, is_mocap: bool, rng: Generator, without: Collection[str] = ()
) -> tuple[TrainingTake, IntArray]:
    """Return `take` with zero or more random faults, and their labels. `without` lists `FAULT_KINDS` to exclude."""
    labels = np.zeros((len(take.clip), len(SIGNALS), len(FAULT_KINDS)), np.int8)
    if is_mocap and "smoothing" not in without and rng.random() < 0.25:
        take = _inject_over_smoothing(take, labels[..., FAULT_KINDS.index("smoothing")], rng)
    roles = [role for role in _OBSERVED_ROLES if {role, PROXY_ROLES.get(role, role)} <= take.roles]
    injector = FaultInjector(take.clip.rotations.copy(), take.clip.positions.copy(), labels, roles, rng)
    if len(take.clip) >= 16 and rng.random() < 0.85:
        faults = (
            ("pop", injector.inject_splice, 0.25),
            ("pose", injector.inject_invalid_pose, 0.9),
            ("pop", injector.inject_pop, 3),
            ("jitter", injector.inject_jitter, 1.2),
        )
        for kind, inject_fault, mean_count in faults:
            for _ in range(rng.poisson(mean_count * min(len(take.clip) / 120, 1)) * (kind not in without)):
                inject_fault()
    take = take.replace_poses(injector.rotations, injector.positions)
    return simulate_resampling(take, rng) if rng.random() < 0.15 else take, labels
