"""Injects faults into excerpts, and scores each corrupted excerpt and its clean original."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from motion_judge.motion.clip import Clip
from motion_judge.rig.roles import LIMB_BY_ROLE
from motion_judge.schema.results import ClipResult, Finding
from testkit.fault_injection import FAULTS, CorruptedExcerpt

ScoreFunction = Callable[[Clip], ClipResult]


@dataclass(frozen=True)
class FaultTrial:
    kind: str
    scale: float
    corrupted: CorruptedExcerpt
    clean_result: ClipResult
    result: ClipResult

    @property
    def true_positives(self) -> list[Finding]:
        """The warnings and errors of the expected check that overlap the fault and are absent from `clean_result`."""
        return [
            finding
            for finding in self.result.findings
            if finding.check == FAULTS[self.kind][1]
            and finding.severity != "info"
            and finding.start <= self.corrupted.end
            and finding.end >= self.corrupted.start
            and not any(_is_same_finding(finding, clean_finding) for clean_finding in self.clean_result.findings)
        ]

    @property
    def is_limb_identified(self) -> bool:
        limb_by_bone = {bone: LIMB_BY_ROLE[role] for role, bone in self.result.rig.items()}
        return any(
            limb_by_bone[bone] == self.corrupted.limb for finding in self.true_positives for bone in finding.bones
        )


def _is_same_finding(finding: Finding, clean_finding: Finding) -> bool:
    """Return whether `clean_finding` has the check and first bone of `finding`, and covers at least half its frames."""
    overlap_length = min(finding.end, clean_finding.end) - max(finding.start, clean_finding.start) + 1
    return (
        finding.check == clean_finding.check
        and finding.bones[0] in clean_finding.bones
        and 2 * overlap_length >= finding.end - finding.start + 1
    )


def inject_seeded_fault(clip: Clip, index: int, kind: str, scale: float) -> CorruptedExcerpt:
    """Inject a fault seeded by `index` and `kind`, so that each `scale` uses the same random draws."""
    return FAULTS[kind][0](clip, np.random.default_rng([index, zlib.crc32(kind.encode())]), scale)


def run_trials(clips: list[Clip], score_clip: ScoreFunction) -> Iterator[FaultTrial]:
    """Yield a trial for each clip and fault kind at full and half magnitude. A splice has only one magnitude."""
    for index, clip in enumerate(clips):
        clean_result = score_clip(clip)
        for kind in FAULTS:
            for scale in (1.0,) if kind == "splice" else (1.0, 0.5):
                corrupted = inject_seeded_fault(clip, index, kind, scale)
                yield FaultTrial(kind, scale, corrupted, clean_result, score_clip(corrupted.clip))
