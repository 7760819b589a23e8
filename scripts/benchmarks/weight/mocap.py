"""False alarms of the weight checks on clean clips, and their recall on flights retimed to another gravity."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.fixes.request import FixRequest
from motion_judge.formats.registry import read_clips
from motion_judge.motion.clip import Clip
from motion_judge.motion.intervals import Interval, find_runs
from motion_judge.motion.resampling import interpolate_rotations, interpolate_vectors
from motion_judge.schema.config import Config
from motion_judge.schema.results import ClipResult, Finding
from motion_judge.scoring.scorer import score_clips
from scripts.benchmarks.weight.metrics import measure_gravity

WEIGHT_CHECKS = ("gravity", "balance", "overextension")
GRAVITY_FACTORS = (0.5, 2.0)
MIN_FLIGHT_S = 0.3
MIN_CLEARANCE, MIN_PEAK_CLEARANCE = 0.03, 0.1  # body sizes above the floor
FREE_FALL_RANGE = (6.0, 14.0)  # m/s² of the hips; excludes standing on an obstacle


def find_reference_flights(analysis: ClipAnalysis) -> Iterator[Interval]:
    """Yield the flights in samples of the clip, from joint heights alone and without the checks' contact estimate."""
    motion = analysis.joint_motion
    heights = motion.positions[..., 1].min(axis=1)
    clearances = heights - np.percentile(heights, 20)
    for run in find_runs(clearances > MIN_CLEARANCE, min_length=motion.count_samples(MIN_FLIGHT_S)):
        hip_heights = motion.positions[run.indices, 0, 1] * motion.body_size_cm / 100
        acceleration = -2 * np.polyfit(np.arange(run.length) / motion.fps, hip_heights, 2)[0]
        is_complete = run.start > 0 and run.end < len(motion) - 1
        is_high = clearances[run.indices].max() > MIN_PEAK_CLEARANCE
        if is_complete and is_high and FREE_FALL_RANGE[0] < acceleration < FREE_FALL_RANGE[1]:
            offset = analysis.reference_pose_sample_count
            yield Interval(run.start - 1 + offset, run.end + 1 + offset)


def retime_flight(clip: Clip, flight: Interval, gravity_factor: float) -> tuple[Clip, Interval]:
    """Return `clip` with only `flight` retimed to `gravity_factor` times its gravity, and the flight's new samples."""
    end = flight.start + (flight.length - 1) / gravity_factor**0.5
    last = end + len(clip) - 1 - flight.end
    indices = np.interp(np.arange(int(last) + 1), [0, flight.start, end, last], [0, *flight, len(clip) - 1])
    rotations, positions = interpolate_rotations(clip.rotations, indices), interpolate_vectors(clip.positions, indices)
    return replace(clip, rotations=rotations, positions=positions), Interval(flight.start, round(end))


def list_weight_findings(result: ClipResult) -> list[Finding]:
    findings = [finding for cause in result.findings for finding in (cause, *cause.effects)]
    return [finding for finding in findings if finding.check in WEIGHT_CHECKS and finding.severity != "info"]


def run_mocap_benchmark(paths: Sequence[Path], should_fix: bool) -> None:
    counts: Counter[str] = Counter()
    for path in paths:
        clips = read_clips(path)
        analyses = analyze_clips(clips, Config())
        for clip, analysis, result in zip(clips, analyses, score_clips(clips, analyses=analyses), strict=True):
            if not isinstance(analysis, ClipAnalysis) or analysis.joint_motion.canonical is None:
                continue
            clean_findings = list_weight_findings(result)
            labels = {f"{finding.check} {finding.severity}" for finding in clean_findings}
            counts.update(["clips", *labels])
            if labels:
                print(path.name, clip.action, sorted(labels), clean_findings[0].message)
            if path.suffix != ".bvh" or (flight := next(find_reference_flights(analysis), None)) is None:
                continue
            counts["flights"] += 1
            for factor in GRAVITY_FACTORS:
                retimed, interval = retime_flight(clip, flight, factor)
                frame = clip.first_frame + (interval.start + interval.end) / 2 * clip.frame_step
                is_detected, is_detected_when_clean = (
                    any(finding.check == "gravity" and finding.start <= frame <= finding.end for finding in findings)
                    for findings in (list_weight_findings(score_clips([retimed])[0]), clean_findings)
                )
                counts[f"found at {factor} g"] += is_detected and not is_detected_when_clean
                if should_fix and is_detected:
                    fixed_clip = fix_clip(retimed, request=FixRequest(checks=["gravity"])).clip
                    meters_per_unit = analysis.joint_motion.body_size_cm / 100 / analysis.joint_motion.body_size
                    gravity = measure_gravity(fixed_clip, slice(interval.start + 1, interval.end)) * meters_per_unit
                    counts[f"changed at {factor} g"] += fixed_clip is not retimed
                    counts[f"within 10% after the fix at {factor} g"] += abs(gravity / 9.81 - 1) < 0.1
    print(dict(counts))
