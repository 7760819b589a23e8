"""`python -m scripts.benchmarks.contacts DATA [SECTION...]` prints the figures of docs/contacts.md."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.common.array_types import BoolArray
from motion_judge.contacts.estimate import estimate_contacts
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.formats.registry import read_clips
from motion_judge.schema.config import Config
from motion_judge.training.data.dataset import is_held_out
from scripts.benchmarks.common.options import DataArgument
from scripts.benchmarks.contacts import metrics
from scripts.benchmarks.fixes.metrics import JointTracks

MAX_DURATION_DIFFERENCE_S = 0.15  # between a retarget and its source; otherwise their frames do not correspond
MIN_KEPT_RANGE = 0.9


class FixTrial(NamedTuple):
    before: JointTracks
    after: JointTracks
    has_passed: bool


def analyze_file(path: Path) -> ClipAnalysis:
    analysis = analyze_clips(read_clips(path), Config())[0]
    assert isinstance(analysis, ClipAnalysis)
    return analysis


def read_tracks(path: Path) -> JointTracks:
    analysis = analyze_file(path)
    names = analysis.clip.skeleton.names
    return JointTracks.from_clip(analysis.clip, {role: names[bone] for role, bone in analysis.rig.bones.items()})


def fix_file(path: Path) -> FixTrial:
    clip = read_clips(path)[0]
    result = fix_clip(clip, device="cpu")
    before, after = (JointTracks.from_clip(version, result.before.rig) for version in (clip, result.clip))
    return FixTrial(before, after, result.after.passed)


def list_retargeted_walks(data: Path, count: int) -> list[tuple[Path, Path]]:
    """Return up to `count` (cmu-daz, cmu-full) pairs of walks by held-out performers."""
    with (data / "train/cmu-takes.csv").open(encoding="utf-8") as file:
        takes = [row["take"] for row in csv.DictReader(file) if "walk" in row["description"].lower()]
    pairs = [
        (data / f"train/cmu-daz/{take}.bvh", data / f"train/cmu-full/{take}.bvh")
        for take in takes
        if is_held_out("cmu", take)
    ]
    pairs = [pair for pair in pairs if all(path.exists() for path in pair)]
    return pairs[:: len(pairs) // count + 1]


def compare_with_reference(path: Path, reference_path: Path) -> list[tuple[BoolArray, BoolArray]]:
    """Return the estimate for `path` with the frames in which the reference's feet are static, if they correspond."""
    analysis, reference = analyze_file(path), read_tracks(reference_path)
    speeds = metrics.measure_foot_speeds(reference)
    times = (np.arange(len(analysis.joint_motion)) + analysis.reference_pose_sample_count) / analysis.clip.fps
    if abs(times[-1] - (len(speeds) - 1) / reference.fps) > MAX_DURATION_DIFFERENCE_S:
        return []
    speeds = np.column_stack([np.interp(times * reference.fps, np.arange(len(speeds)), foot) for foot in speeds.T])
    return [(estimate_contacts(analysis).foot_mask, speeds < metrics.MAX_REFERENCE_SPEED_CM_S)]


def report_contacts(data: Path, count: int) -> None:
    pairs = []
    for path in sorted(data.glob("natural/forceplate/*.npz")):
        with np.load(path) as arrays:
            valid = arrays["valid"]
            pairs.append((estimate_contacts(analyze_file(path)).foot_mask[valid], arrays["contact"][valid]))
    print(f"Contact F1 against force plates: {metrics.compute_f1(pairs):.3f} ({len(pairs)} trials)")
    raw_paths = sorted(data.glob("natural/style-transfer/*_raw.bvh"))
    for name, files in (
        ("style-transfer", [(path, path.with_name(path.name.replace("_raw", "_fixed"))) for path in raw_paths]),
        ("held-out cmu-daz walks", list_retargeted_walks(data, count)),
    ):
        pairs = [pair for path, reference in files for pair in compare_with_reference(path, reference)]
        print(f"Contact F1 on {name}: {metrics.compute_f1(pairs):.3f} ({len(pairs)} clips)")


def report_fixes(name: str, paths: list[Path], references: list[Path]) -> list[FixTrial]:
    trials = [fix_file(path) for path in paths]
    slips = [[metrics.measure_support_slip(tracks) for tracks in (trial.before, trial.after)] for trial in trials]
    before, after = np.median(slips, axis=0)
    reference_slips = [metrics.measure_support_slip(read_tracks(path)) for path in references]
    print(
        f"{name} ({len(trials)} clips): median support slip {before:.1f} -> {after:.1f} cm/s"
        + (f" (reference {np.median(reference_slips):.1f})" if references else "")
        + f", mean joint movement {np.mean([metrics.measure_joint_movement(*trial[:2]) for trial in trials]):.1f} cm"
        + f", new knee pops {sum(metrics.has_new_knee_pop(*trial[:2]) for trial in trials)}"
        + f", lower feet {sum(metrics.has_new_penetration(*trial[:2]) for trial in trials)}"
        + f", passed {sum(trial.has_passed for trial in trials)}",
        flush=True,
    )
    return trials


def report_generated(data: Path, count: int) -> None:
    directory = data / "natural/style-transfer"
    report_fixes("style-transfer", sorted(directory.glob("*_raw.bvh")), sorted(directory.glob("*_fixed.bvh")))
    report_fixes("generated", sorted(data.glob("natural/generated/*.bvh"))[:count], [])


def report_retargeted(data: Path, count: int) -> None:
    pairs = list_retargeted_walks(data, count)
    report_fixes("held-out cmu-daz walks", [pair[0] for pair in pairs], [pair[1] for pair in pairs])


def report_clean(data: Path, count: int) -> None:
    paths = sorted(data.glob("test/hdm05/*.bvh"))
    report_fixes("hdm05", paths[:: len(paths) // count + 1], [])


def report_markerless(data: Path, count: int) -> None:
    for pattern in ("natural/uiprmd/kinect/*.bvh", "natural/videomocap/*.bvh"):
        paths = sorted(data.glob(pattern))
        trials = report_fixes(pattern, paths[:: len(paths) // count + 1], [])
        kept_count = sum(
            trial.has_passed
            and metrics.measure_range_of_motion(trial.after)
            >= MIN_KEPT_RANGE * metrics.measure_range_of_motion(trial.before)
            for trial in trials
        )
        print(f"  passed and kept {MIN_KEPT_RANGE:.0%} of the range of motion: {kept_count}")


SECTIONS: dict[str, Callable[[Path, int], None]] = {
    "contacts": report_contacts,
    "generated": report_generated,
    "retargeted": report_retargeted,
    "clean": report_clean,
    "markerless": report_markerless,
}


def main(
    data: DataArgument,
    sections: Annotated[list[str] | None, typer.Argument(metavar="|".join(SECTIONS))] = None,
    count: Annotated[int, typer.Option(help="The largest number of clips from one set.")] = 20,
) -> None:
    """Measure the contact estimate, and `fix` on real faults."""
    if unknown := set(sections or ()) - SECTIONS.keys():
        raise typer.BadParameter(f"there is no section '{min(unknown)}'.")
    for section in sections or SECTIONS:
        SECTIONS[section](data, count)


if __name__ == "__main__":
    typer.run(main)
