"""Measures how often a clip with an obviously wrong body fails the run."""

from collections.abc import Mapping

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion.clip import Clip
from scripts.benchmarks.common.tables import compute_fraction, print_table
from scripts.benchmarks.common.trials import ScoreFunction
from testkit.pose_faults import PoseFault

LOCAL_DURATION_S, RAMP_DURATION_S = 1.5, 0.3


def _create_local_envelope(clip: Clip) -> FloatArray:
    distances = np.abs(np.arange(len(clip)) - len(clip) / 2) / clip.fps
    return (1 - np.cos(np.pi * np.clip((LOCAL_DURATION_S / 2 - distances) / RAMP_DURATION_S, 0, 1))) / 2


def report_pose_faults(
    title: str,
    faults: Mapping[str, tuple[PoseFault, bool]],
    studios: Mapping[str, list[Clip]],
    score_clip: ScoreFunction,
) -> None:
    """Print, by kind and studio, the fraction of faulty clips that fail. Only clips that pass when clean are used.

    A kind that can be local is so in every other clip.
    """
    passing = {studio: [clip for clip in clips if score_clip(clip).passed] for studio, clips in studios.items()}
    rates = np.zeros((len(faults), len(studios)))
    for row, (inject, can_be_local) in enumerate(faults.values()):
        for column, clips in enumerate(passing.values()):
            envelopes = [
                _create_local_envelope(clip) if can_be_local and index % 2 else np.ones(len(clip))
                for index, clip in enumerate(clips)
            ]
            faulty_clips = [
                inject(clip, ("left", "right")[(index // 2 + row) % 2], envelope)
                for index, (clip, envelope) in enumerate(zip(clips, envelopes, strict=True))
            ]
            rates[row, column] = compute_fraction(not score_clip(clip).passed for clip in faulty_clips if clip)
    rates = np.vstack([rates, np.nanmean(rates, axis=0)])
    header = ["Fault", *(f"{studio} ({len(clips)})" for studio, clips in passing.items()), "Mean of studios"]
    rows = [[name, *row.tolist(), float(np.nanmean(row))] for name, row in zip([*faults, "Mean"], rates, strict=True)]
    print_table(f"{title}: clips that fail, per cent", header, rows)
