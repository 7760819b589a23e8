"""Measures false positives and verdicts on clean motion: test mocap, and keyframed packs excluded from training."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.formats.registry import read_clips
from motion_judge.motion.clip import Clip
from motion_judge.motion.procedural_walk import create_demo_clip
from motion_judge.motion.resampling import trim_clip
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult
from motion_judge.scoring.scorer import score_clips
from motion_judge.training.data.dataset import canonical_to_clip
from scripts.benchmarks.common.tables import compute_fraction, print_table
from scripts.benchmarks.common.trials import ScoreFunction
from testkit.fault_injection import add_rotation_noise


def _is_rejected(result: ClipResult) -> bool:
    return not result.passed or result.verdict == "corrupted"


def _get_flagged_frames(result: ClipResult) -> list[bool]:
    """Return, for each frame, whether a warning or error covers it."""
    flagged = np.zeros(len(result.heat["body"]), dtype=bool)
    for finding in result.findings:
        flagged[finding.start : finding.end + 1] |= finding.severity != "info"
    return list(flagged)


def report_mocap(studios: Mapping[str, list[Clip]], score_clip: ScoreFunction) -> None:
    """Print false positive rates and verdicts per studio, pooled over clips, and as a mean of studios."""
    rng = np.random.default_rng(0)
    results = {
        studio: [(score_clip(clip), score_clip(add_rotation_noise(clip, rng))) for clip in clips]
        for studio, clips in studios.items()
    }
    results["all clips"] = [pair for pairs in results.values() for pair in pairs]
    rows: list[list[object]] = []
    for studio, pairs in results.items():
        clean_results = [result for result, _ in pairs]
        flagged_durations = [
            (compute_fraction(_get_flagged_frames(result)), len(result.heat["body"]) / (result.fps or 1))
            for result in clean_results
        ]
        rows.append(
            [
                f"{studio} ({len(pairs)})",
                float(
                    np.average(
                        [fraction for fraction, _ in flagged_durations],
                        weights=[duration_s for _, duration_s in flagged_durations],
                    )
                ),
                compute_fraction(map(_is_rejected, clean_results)),
                compute_fraction(window.real.sigma < 2 for result in clean_results for window in result.windows),
                compute_fraction(result.verdict == "real" for result in clean_results),
                compute_fraction(result.verdict == "corrupted" for _, result in pairs),
            ]
        )
    rows.append(["mean of studios", *np.mean(np.array([row[1:] for row in rows[:-1]]), axis=0).tolist()])
    header = [
        "Studio",
        "Frames flagged",
        "Clips with an error or corrupted",
        "Windows within 2 sigma",
        "Classified as real",
        "Corrupted with 5° of noise",
    ]
    print_table("Clean mocap, per cent", header, rows)


def read_pack_clips(data_directory: Path, pack: str) -> list[Clip]:
    if pack == "0ad":  # one file per action, with many variants of each
        return [read_clips(path)[0] for path in sorted(data_directory.glob("train/0ad/biped/*.bvh"))[::5]]
    return read_clips(next((data_directory / "train/keyframed" / pack).glob("*.gl*")))


def _retarget_to_demo_skeleton(clips: list[Clip]) -> list[Clip]:
    """Copy each clip's rotations and root path to the demo skeleton at 30 fps, and clear its action name."""

    def to_canonical_clip(analysis: object) -> Clip | None:
        has_motion = isinstance(analysis, ClipAnalysis) and not analysis.is_pose
        return (
            canonical_to_clip(analysis.joint_motion.canonical.resample_poses(), analysis.clip)
            if has_motion and isinstance(analysis, ClipAnalysis) and analysis.joint_motion.canonical
            else None
        )

    demo_clip = to_canonical_clip(analyze_clips([create_demo_clip(slide=False)], Config())[0])
    assert demo_clip
    retargeted = []
    for clip in filter(None, map(to_canonical_clip, analyze_clips(clips, Config()))):
        positions = clip.positions.copy()
        positions[:, 1:] = demo_clip.positions[:, 1:].mean(axis=0)
        retargeted.append(replace(clip, skeleton=demo_clip.skeleton, positions=positions, action="", up_axis="y"))
    return retargeted


def report_packs(data_directory: Path, profiles: Mapping[str, str], studios: Mapping[str, list[Clip]]) -> None:
    """Print false positive rates and verdict accuracy for each keyframed pack.

    `profiles` maps each pack to a profile that was trained without it. For the verdict, mocap and pack clips get the
    same skeleton, frame rate and lengths, so that none of these reveals the class.
    """
    mocap = [
        [retargeted for clip in clips for retargeted in _retarget_to_demo_skeleton([clip])]
        for clips in studios.values()
    ]
    rows: list[list[object]] = []
    totals = []
    for pack, profile in profiles.items():
        results = score_clips(read_pack_clips(data_directory, pack), profile=profile)
        keyframed = _retarget_to_demo_skeleton(read_pack_clips(data_directory, pack))

        def measure_verdict_rate(clips: list[Clip], verdict: str, profile: str = profile) -> float:
            return compute_fraction(score_clips([clip], profile=profile)[0].verdict == verdict for clip in clips)

        real_rate = compute_fraction(
            measure_verdict_rate(
                [
                    trim_clip(mocap_clip, 0, len(keyframed_clip) - 1)
                    for mocap_clip, keyframed_clip in zip(clips, cycle(keyframed))
                ],
                "real",
            )
            for clips in mocap
        )
        synthetic_rate = measure_verdict_rate(keyframed, "synthetic")
        rates = [
            compute_fraction(map(_is_rejected, results)),
            compute_fraction(bool(result.findings) for result in results),
            synthetic_rate,
            real_rate,
            (real_rate + synthetic_rate) / 2,
        ]
        rows.append([f"{pack} ({len(results)})", *rates])
        totals.append((len(results), rates))
    rows.append(
        [
            "all actions",
            *np.average(
                [pack_rates for _, pack_rates in totals], axis=0, weights=[count for count, _ in totals]
            ).tolist(),
        ]
    )
    rows.append(["mean of packs", *np.mean([pack_rates for _, pack_rates in totals], axis=0).tolist()])
    header = [
        "Pack",
        "Error or corrupted",
        "Warning or error",
        "Classified as synthetic",
        "Mocap classified as real",
        "Balanced accuracy",
    ]
    print_table("Keyframed packs left out of training, per cent", header, rows)
