"""Measures `fix --source`. Run: python -m scripts.benchmarks.retargeting.repair DATA [--development]

With --development it uses the CMU performers on which the thresholds are tuned. Otherwise it uses the held-out ones.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from motion_judge.compare.repair.pipeline import repair_clip
from motion_judge.formats.bvh import read_bvh
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import trim_clip
from motion_judge.training.data.dataset import is_held_out
from scripts.benchmarks.fixes.metrics import LEG_LENGTH_CM

EXCERPT_S = 8.0
SLIP_TOLERANCE_CM_S = 0.5  # rounding the files' angles to 0.1 degrees moves a foot this fast
OFFSET_BONES = ("LeftArm", "RightForeArm", "LeftUpLeg", "RightLeg", "LeftFoot", "RightHand", "Head", "Spine1")
OFFSET_DEGREES = (25.0, 90.0)
ROOT_SCALES, ROOT_HEIGHTS = (0.0, 0.7, 1.4, 100.0), (-0.3, 0.0, 0.2)  # of the path; in leg lengths


def list_takes(data_directory: Path, is_development: bool, count: int) -> list[str]:
    """Return `count` evenly spaced takes that both cmu-full and cmu-daz have."""
    takes = [
        path.stem
        for path in sorted((data_directory / "train/cmu-full").glob("*.bvh"))
        if (data_directory / "train/cmu-daz" / path.name).exists() and is_held_out("cmu", path.stem) != is_development
    ]
    return takes[:: max(len(takes) // count, 1)][:count]


def read_excerpt(path: Path) -> Clip:
    clip = read_bvh(path)
    return trim_clip(clip, clip.first_frame, clip.first_frame + EXCERPT_S * clip.fps)


def measure_leg_length(clip: Clip, leg_bones: tuple[str, str]) -> float:
    offsets = clip.skeleton.rest_positions[[clip.skeleton.names.index(name) for name in leg_bones]]
    return float(np.linalg.norm(offsets, axis=1).sum())


def measure_support_slip(clip: Clip, leg_bones: tuple[str, str]) -> float:
    """Return the median over time of the slowest foot joint's horizontal speed, in cm/s on an adult's leg."""
    joints = [index for index, name in enumerate(clip.skeleton.names) if name.endswith(("Foot", "ToeBase"))]
    velocities = np.gradient(clip.get_world_transforms(joints)[1][..., ::2], axis=0) * clip.fps
    speeds = np.linalg.norm(velocities, axis=-1).min(axis=1)
    return float(np.median(speeds)) * LEG_LENGTH_CM / measure_leg_length(clip, leg_bones)


def report_daz_repairs(data_directory: Path, takes: list[str], verbose: bool) -> None:
    """Repair Bruce Hahne's retargets of CMU takes to a Daz figure."""
    rows = []
    for take in takes:
        source, target = (read_excerpt(data_directory / f"train/{name}/{take}.bvh") for name in ("cmu-full", "cmu-daz"))
        result = repair_clip(source, target)
        slips = [measure_support_slip(clip, ("lShin", "lFoot")) for clip in (target, result.clip)]
        slips.append(measure_support_slip(source, ("LeftLeg", "LeftFoot")))
        is_planted = slips[1] <= slips[2] + SLIP_TOLERANCE_CM_S
        rows.append((result.before.passed, result.after.passed, is_planted, result.after.passed and is_planted, *slips))
        if verbose and not rows[-1][3]:
            print(take, "slip before, after and in the source:", np.round(slips, 1), result.messages[-1])
            for finding in [finding for finding in result.after.findings if finding.severity == "error"][:4]:
                print(f"    {finding.check} {finding.start}:{finding.end} {finding.message.split('. Likely')[0]}")
    before, after, planted, both = np.sum(rows, axis=0)[:4].astype(int)
    print(f"{len(rows)} cmu-daz takes: {before} pass before the repair, and {after} after it.")
    print(f"{planted} then slip no more than their sources, and {both} do both.")
    print("Median support slip before, after and in the source (cm/s):", np.median(rows, axis=0)[4:].round(1))


def inject_faults(clip: Clip, rng: np.random.Generator) -> Clip:
    """Return `clip` with constant offsets on two bones, and with its root's path scaled and raised."""
    rotations, positions = clip.rotations.copy(), clip.positions.copy()
    for name in rng.choice(OFFSET_BONES, 2, replace=False):
        bone, axis = clip.skeleton.names.index(name), rng.normal(size=3)
        offset = Rotation.from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(*OFFSET_DEGREES), degrees=True)
        rotations[:, bone] = (Rotation.from_quat(rotations[:, bone], scalar_first=True) * offset).as_quat(
            scalar_first=True
        )
    positions[:, 0, ::2] += (positions[:, 0, ::2] - positions[0, 0, ::2]) * (rng.choice(ROOT_SCALES) - 1)
    positions[:, 0, 1] += rng.choice(ROOT_HEIGHTS) * measure_leg_length(clip, ("LeftLeg", "LeftFoot"))
    return replace(clip, rotations=rotations, positions=positions)


def report_known_faults(data_directory: Path, takes: list[str], verbose: bool) -> None:
    """Repair known faults on the source's own rig, where the source is the exact answer."""
    rng, errors = np.random.default_rng(7), []
    for take in takes:
        source = read_excerpt(data_directory / f"train/cmu-full/{take}.bvh")
        target, expected = inject_faults(source, rng), source.get_world_transforms()[1]
        result = repair_clip(source, target)
        scale = LEG_LENGTH_CM / measure_leg_length(source, ("LeftLeg", "LeftFoot"))
        errors.append(
            [
                scale * np.linalg.norm(clip.get_world_transforms()[1] - expected, axis=-1).mean()
                for clip in (target, result.clip)
            ]
        )
        if verbose and errors[-1][1] > 1:
            print(take, "joint error before and after:", np.round(errors[-1], 1), *result.messages[:5], sep="\n    ")
    print(f"{len(errors)} takes with known faults. Mean joint error before and after the repair (cm):")
    print("  mean", np.mean(errors, axis=0).round(2), "median", np.median(errors, axis=0).round(2))
    print("  largest", np.max(errors, axis=0).round(2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--clips", type=int, default=30, help="the number of takes")
    parser.add_argument("--only", choices=("daz", "known"), help="run one of the two measurements")
    parser.add_argument("--verbose", action="store_true", help="show each take that misses its target")
    arguments = parser.parse_args()
    takes = list_takes(arguments.data, arguments.development, arguments.clips)
    for name, report in (("daz", report_daz_repairs), ("known", report_known_faults)):
        if arguments.only in (None, name):
            report(arguments.data, takes, arguments.verbose)


if __name__ == "__main__":
    main()
