"""Prints the results of docs/retargeting.md. Run: python -m scripts.benchmarks.retargeting DATA [--development]

With --development it uses training motion, on which the thresholds are tuned. Otherwise it uses the test studios.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from motion_judge.compare.comparison import compare_clips
from motion_judge.formats.registry import read_clips
from motion_judge.motion.clip import Clip
from motion_judge.schema.results import ClipResult
from scripts.benchmarks.retargeting.faults import FAULTS, resample_motion, rotate_heading
from scripts.benchmarks.retargeting.rigs import AnatomicalMotion, TargetRig, extract_anatomical_motion
from testkit.rig_expected_maps import MOCAP_RIG_MAPS, SAMPLE_RIG_MAPS

TARGET_RIG_FILES = (
    "daz.bvh",
    "cmu_asf_names.bvh",
    "makehuman.bvh",
    "odd_blender_export_dots.bvh",
    "unreal_names_mesh2motion.glb",
    "xsens_style_crlf.bvh",
    "animated-drawings-dab.bvh",
    "biped_names_with_spaces.bvh",
)
DEVELOPMENT_DIRECTORIES = ("train/cmu", "train/accad", "train/o3de")
TEST_DIRECTORIES = ("test/bandai", "test/hdm05", "test/lafan1", "test/kimodo")
EXCERPT_RANGE_S = (2.0, 6.0)
FAULTS_PER_CLIP = 5
CMU_CM_PER_UNIT = 5.644  # the length unit of the CMU BVH files


def sample_excerpts(
    data_directory: Path, studio: str, count: int, rng: np.random.Generator
) -> Iterator[tuple[Clip, AnatomicalMotion]]:
    """Yield `count` random excerpts of `studio`. Files are reused if the studio has fewer than `count`."""
    bone_maps = [bone_map for name, bone_map in MOCAP_RIG_MAPS.items() if name.startswith(f"{studio}/")]
    paths = sorted((data_directory / studio).glob("*.bvh"))
    for index in np.tile(rng.permutation(len(paths)), count):
        [clip] = read_clips(paths[index])
        names = set(clip.skeleton.names) | {"-"}
        bone_map = next(
            (candidate for candidate in bone_maps if all(bones[0] in names for bones in candidate.values())), None
        )
        if bone_map is None or len(clip) < EXCERPT_RANGE_S[0] * clip.fps:
            continue
        length = min(len(clip) - 1, round(EXCERPT_RANGE_S[1] * clip.fps))
        start = int(rng.integers(1, len(clip) - length + 1))  # the first frame may be a T-pose
        full_clip = replace(clip, rotations=clip.rotations[1:], positions=clip.positions[1:])
        motion, samples = extract_anatomical_motion(full_clip, bone_map), slice(start - 1, start - 1 + length)
        yield (
            replace(
                full_clip, rotations=full_clip.rotations[samples], positions=full_clip.positions[samples], action=""
            ),
            AnatomicalMotion(
                {role: frame[samples] for role, frame in motion.frames.items()},
                motion.root[samples],
                {side: positions[samples] for side, positions in motion.ankles.items()},
                motion.fps,
            ),
        )
        if not (count := count - 1):
            return


def generate_trials(
    data_directory: Path, studios: tuple[str, ...], count: int
) -> Iterator[tuple[str, str, Clip, Clip]]:
    """Yield (retarget kind, rig name, source, target). The target's frame rate, heading and first frame are random."""
    rng = np.random.default_rng(7)
    rigs = {
        name: TargetRig(read_clips(data_directory / "zoo" / name)[0].skeleton, SAMPLE_RIG_MAPS[f"zoo/{name}"])
        for name in TARGET_RIG_FILES
    }
    fault_counts: dict[str, int] = dict.fromkeys(FAULTS, 0)
    for source, motion in (
        excerpt for studio in studios for excerpt in sample_excerpts(data_directory, studio, count, rng)
    ):
        kinds = sorted(
            (kind for kind, fault in FAULTS.items() if fault.is_applicable(motion)), key=fault_counts.__getitem__
        )
        for kind in (
            "correct, rotations only",
            "correct, feet by IK",
            "correct, later start",
            *kinds[:FAULTS_PER_CLIP],
        ):
            name = str(rng.choice(TARGET_RIG_FILES))
            rig = rigs[name]
            fps = motion.fps if kind == "frames copied to another rate" else float(rng.choice([24, 30, 60]))
            start = rng.uniform(0.1, 0.5) if kind == "correct, later start" else 0
            target = rig.fit_hip_height(
                rotate_heading(resample_motion(motion, fps, start=start), float(rng.choice([0, 90, 180])))
            )
            if kind == "correct, feet by IK":
                target = rig.lock_feet(target)
            if kind in FAULTS:
                fault_counts[kind] += 1
                target = FAULTS[kind].inject(target, rng)
            yield kind, name, source, rig.build_clip(target, int(rng.choice([0, 1, 100])))


def has_expected_cause(result: ClipResult, kind: str) -> bool:
    """Return whether `result` fails with a check and a cause that are expected for the fault `kind`."""
    fault = FAULTS[kind]
    findings = (finding for finding in result.findings if finding.severity != "info")
    return not result.passed and any(
        finding.check in fault.checks and finding.cause in fault.causes for finding in findings
    )


def measure_added_slide(source: Clip, target: Clip) -> float:
    """Return the median excess horizontal speed of the target's ankles during the source's contacts, in cm/s."""
    speeds, heights = [], []
    times = np.arange(0, min(len(clip) / clip.fps for clip in (source, target)) - 0.1, 1 / 12)
    for clip, cm_per_unit in ((source, CMU_CM_PER_UNIT), (target, 1)):
        feet = [index for index, name in enumerate(clip.skeleton.names) if name.lower().endswith("foot")]
        ankles = cm_per_unit * clip.get_world_transforms(feet)[1][np.rint(times * clip.fps).astype(int)]
        speeds.append(12 * np.linalg.norm(np.diff(ankles[..., ::2], axis=0), axis=-1))
        heights.append(ankles[1:, :, 1])
    is_contact = (speeds[0] < 15) & (heights[0] < np.percentile(heights[0], 10) + 5)
    return float(np.median((speeds[1] - speeds[0])[is_contact])) if is_contact.sum() >= 6 else np.nan


def report_daz_retargets(data_directory: Path, count: int, verbose: bool) -> None:
    """Compare CMU takes with Bruce Hahne's retargets to a Daz figure, in which planted feet slide."""
    directories = data_directory / "train/cmu", data_directory / "train/cmu-daz"
    names = sorted(set.intersection(*({path.name for path in directory.glob("*.bvh")} for directory in directories)))
    rows: dict[str, list[tuple[bool, ...]]] = defaultdict(list)
    for name in names[:: max(len(names) // count, 1)][:count]:
        source, target = (read_clips(directory / name)[0] for directory in directories)
        result, slide = compare_clips(source, target), measure_added_slide(source, target)
        check_names = {finding.check for finding in result.findings if finding.severity != "info"}
        band = "over 10 cm/s" if slide > 10 else "5 to 10 cm/s" if slide > 5 else "under 5 cm/s, or hardly planted"
        for row in (band, "any"):
            rows[row].append((not result.passed, "foot_skate" in check_names, "pose_mismatch" in check_names))
        if verbose and slide > 5 and "foot_skate" not in check_names:
            _print_findings(f"{name}, {slide:.0f} cm/s", result)
    print(
        "\n| cmu against cmu-daz, by added slide | Takes | Fail | foot_skate | pose_mismatch |\n|---|---|---|---|---|"
    )
    for row, outcomes in sorted(rows.items()):
        print(f"| {row} | {len(outcomes)} | {' | '.join(map(str, np.sum(outcomes, axis=0)))} |")


def _print_findings(title: str, result: ClipResult) -> None:
    print(title, result.error or "")
    for finding in [finding for finding in result.findings if finding.severity != "info"][:5]:
        message = finding.message.split(". Likely")[0]
        print(f"    {finding.severity} {finding.check} {finding.start}:{finding.end} {message} [{finding.cause}]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--clips", type=int, default=25, help="the number of excerpts per studio")
    parser.add_argument("--verbose", action="store_true", help="show each miss and false positive")
    arguments = parser.parse_args()
    rows: dict[str, list[tuple[bool, bool, bool]]] = defaultdict(list)
    cpu_seconds = motion_seconds = 0.0
    for kind, rig, source, target in generate_trials(
        arguments.data, DEVELOPMENT_DIRECTORIES if arguments.development else TEST_DIRECTORIES, arguments.clips
    ):
        start_time = time.process_time()
        result = compare_clips(source, target)
        cpu_seconds, motion_seconds = (
            cpu_seconds + time.process_time() - start_time,
            motion_seconds + len(source) / source.fps,
        )
        is_correct = has_expected_cause(result, kind) if kind in FAULTS else result.passed
        group = "faulty" if kind in FAULTS else "correct"
        has_findings = any(finding.severity != "info" for finding in result.findings)
        for row in (kind, f"~ {group}, {Path(source.source).parent.name}", f"~~ all {group}"):
            rows[row].append((not result.passed, has_findings, is_correct))
        if arguments.verbose and not is_correct:
            _print_findings(f"{kind}: {Path(source.source).name} on {rig}", result)
    print("| Retarget | Pairs | Fail | Any warning or error | Expected result and cause |\n|---|---|---|---|---|")
    for row, outcomes in sorted(rows.items(), key=lambda item: (item[0].count("~"), item[0] in FAULTS, item[0])):
        percentages = " | ".join(f"{fraction:.1%}" for fraction in np.mean(outcomes, axis=0))
        print(f"| {row.lstrip('~ ')} | {len(outcomes)} | {percentages} |")
    print(
        f"\n{1000 * cpu_seconds / motion_seconds:.0f} ms of CPU time per second of motion, with scoring of both clips"
    )
    report_daz_retargets(arguments.data, 3 * arguments.clips, arguments.verbose)


if __name__ == "__main__":
    main()
