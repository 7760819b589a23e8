"""Prints the results table of docs/fixing.md."""

import argparse
import os
import sys
import tempfile
import traceback
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from motion_judge.api.fix import fix_files
from motion_judge.formats.bvh import write_bvh
from motion_judge.formats.registry import read_clips
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import resample_clip
from motion_judge.scoring.scorer import score_clips
from scripts.benchmarks.common.clips import DEVELOPMENT_STUDIOS, MOCAP_STUDIOS, extract_excerpts, read_studio_clips
from scripts.benchmarks.common.trials import inject_seeded_fault
from scripts.benchmarks.fixes import metrics
from scripts.benchmarks.fixes.metrics import ClipVersions, JointTracks
from testkit.fault_injection import FAULTS, CorruptedExcerpt

# (numerator, denominator) pairs by metric and studio. They are summed per studio, and studios have equal weight.
Measurements = dict[str, dict[str, list[tuple[float, float]]]]


def fix_as_bvh(clean: Clip, corrupted: Clip) -> ClipVersions:
    """Write both clips as BVH, fix the corrupted file, and read all three files back."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{name}.bvh") for name in "abc"]
        write_bvh(clean, paths[0])
        write_bvh(corrupted, paths[1])
        messages = fix_files(paths[1], paths[2]).clips[0].messages
        clean, corrupted, fixed = (read_clips(path)[0] for path in paths)
        return ClipVersions(clean, corrupted, fixed, messages)


def measure_fix(kind: str, fault: CorruptedExcerpt, versions: ClipVersions) -> Iterator[tuple[str, float, float]]:
    """Yield (name, numerator, denominator) for each metric of one trial.

    The numerator of a "removed" metric is negative if the fix made the fault worse.
    """
    before, after = (score_clips([clip])[0] for clip in (versions.corrupted, versions.fixed))
    corrupted, fixed = (JointTracks.from_clip(clip, before.rig) for clip in (versions.corrupted, versions.fixed))
    clean = corrupted if kind == "splice" else JointTracks.from_clip(versions.clean, before.rig)
    fault_samples = slice(fault.start, fault.end + 1)
    if kind == "clean":
        yield "clean mocap: mean joint movement, cm / 100", metrics.measure_mean_distance(clean, fixed) / 100, 1
    elif kind == "skate":
        injected, remaining = (metrics.measure_added_slide(clean, version) for version in (corrupted, fixed))
        yield "added slide removed", injected - remaining, injected
    elif kind == "pop":
        padded_samples = slice(fault.start - 1, fault.end + 2)
        pop, errors = (metrics.measure_joint_errors(clean, version, padded_samples) for version in (corrupted, fixed))
        if max(pop.values()) > metrics.MIN_POP_DEGREES:
            max_error = metrics.MAX_RESIDUAL_POP_FRACTION * max(pop.values())
            yield "pops removed", max(errors.values()) < max_error, 1
            # The first measure also counts the fixes of other joints, whose faults the excerpt already had.
            moved_roles = [role for role, degrees in pop.items() if degrees > metrics.MIN_MOVED_DEGREES]
            yield "pops removed from their joints", max(errors[role] for role in moved_roles) < max_error, 1
    elif kind == "freeze":
        injected, remaining = (
            metrics.count_frozen_frames(clean, version, fault_samples) for version in (corrupted, fixed)
        )
        yield "frozen frames removed", injected - remaining, injected
    elif kind in ("sink", "hover"):
        injected, remaining = (
            metrics.measure_mean_distance(clean, version, fault_samples) for version in (corrupted, fixed)
        )
        yield f"{kind} removed", injected - remaining, injected
    elif kind == "twist":
        injected, remaining = (
            metrics.measure_rotation_error(clean, version, fault_samples) for version in (corrupted, fixed)
        )
        yield "twist removed", injected - remaining, injected
    else:
        is_detected = [
            any(
                finding.check == FAULTS[kind][1] and finding.start <= fault.end and finding.end >= fault.start
                for finding in result.findings
            )
            for result in (before, after)
        ]
        if is_detected[0]:
            yield f"{kind}: finding gone", not is_detected[1], 1
    if metrics.measure_mean_distance(corrupted, fixed) > 1e-4 or kind == "twist":
        yield "fixed clips with a new warning or error", bool(metrics.find_new_findings(before, after)), 1


def run_fix_trials(
    clip: Clip, excerpt_index: int, kinds: list[str], use_rigify: bool
) -> Iterator[tuple[str, str, CorruptedExcerpt, ClipVersions]]:
    """Yield (table column, fault kind, fault, clip versions) for each of `kinds` and each Rigify mode."""
    if use_rigify:
        from scripts.benchmarks.fixes.rigify_trials import MODES, RigifyCharacter

        character = RigifyCharacter(clip := resample_clip(clip, 30), excerpt_index)
    for kind in kinds:
        fault = (
            CorruptedExcerpt(clip, 0, len(clip) - 1)
            if kind == "clean"
            else inject_seeded_fault(clip, excerpt_index, kind, 1.0)
        )
        if not use_rigify:
            yield "BVH", kind, fault, fix_as_bvh(clip, fault.clip)
            continue
        for mode in MODES:
            yield f"Rigify {mode}", kind, fault, character.run_trial(fault.clip, mode, (fault.start + fault.end) // 2)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmarks.fixes", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that contains train/ and test/")
    parser.add_argument("--rigify", action="store_true", help="bake onto Rigify, which needs the bpy module")
    parser.add_argument("--development", action="store_true", help="use the takes held out of train/, not test/")
    parser.add_argument("--excerpts", type=int, default=30, help="the maximum number of excerpts per studio")
    parser.add_argument("--kinds", nargs="+", default=["clean", *FAULTS], choices=["clean", *FAULTS])
    parser.add_argument(
        "--misses", action="store_true", help="print each trial in which the fix was incomplete or harmful"
    )
    options = parser.parse_args()
    measurements_by_column: dict[str, Measurements] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for studio in DEVELOPMENT_STUDIOS if options.development else MOCAP_STUDIOS:
        for excerpt_index, clip in enumerate(
            extract_excerpts(list(read_studio_clips(options.data, studio)), options.excerpts)
        ):
            for column, kind, fault, versions in run_fix_trials(
                replace(clip, source=""), excerpt_index, options.kinds, options.rigify
            ):
                for name, numerator, denominator in measure_fix(kind, fault, versions):
                    measurements_by_column[column][name][studio].append((numerator, denominator))
                    is_miss = (
                        numerator > 0.005 if name.startswith(("clean", "fixed")) else numerator < 0.8 * denominator
                    )
                    if options.misses and is_miss:
                        print(
                            f"{column}, {studio} {excerpt_index}, {kind} at {fault.start}, "
                            f"{name}: {numerator:.3g} of {denominator:.3g}.",
                            *versions.messages,
                        )
    for column, measurements in measurements_by_column.items():
        print(f"\n{column}")
        for name, studios in measurements.items():
            percentages = {studio: 100 * np.divide(*np.sum(pairs, axis=0)) for studio, pairs in studios.items()}
            breakdown = ", ".join(f"{studio} {percentage:.2f}" for studio, percentage in percentages.items())
            trial_count = sum(map(len, studios.values()))
            print(f"  {name:45}{np.mean([*percentages.values()]):7.2f}  of {trial_count:4}  ({breakdown})")


if __name__ == "__main__":
    status = 0
    try:
        main()
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)  # the bpy module can hang while it shuts down
