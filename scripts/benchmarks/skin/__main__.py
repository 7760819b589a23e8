"""Measures mesh_intersection and its fix against an exact test. Run: python -m scripts.benchmarks.skin DATA

Motion is copied onto each test character without IK, which makes the intersections that real retargets have.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis, analyze_clips
from motion_judge.analysis.skin_parts import REGIONS, ROLE_REGIONS
from motion_judge.analysis.skin_shape import get_skin_shape
from motion_judge.checks.mesh_intersection import find_deepest_intersections
from motion_judge.common.array_types import FloatArray
from motion_judge.fixes.pipeline import fix_clip
from motion_judge.fixes.request import FixRequest
from motion_judge.formats.registry import read_clips
from motion_judge.motion.clip import Clip
from motion_judge.motion.resampling import resample_clip, trim_clip
from motion_judge.rig.joint_motion import STANDARD_SIZE_CM
from motion_judge.schema.config import Config
from scripts.benchmarks.common.tables import compute_fraction, print_table
from scripts.benchmarks.skin.characters import Character, read_character, retarget_clip
from scripts.benchmarks.skin.reference import POSE_STRIDE, run_exact_test

DEVELOPMENT_SOURCES = ("train/mesh2motion/human/*.bvh", "train/rocketbox/*/*.bvh", "train/cmu-full/*.bvh")
TEST_SOURCES = ("test/hdm05/*.bvh", "train/mesh2motion/human/*.bvh", "train/rocketbox/*/*.bvh")
MIN_DEPTH_CM = 3.0  # at the standard body size
FPS, EXCERPT_S = 30.0, 2.0
CONFIG = Config.model_validate({"preset": "mocap"})  # so that every character is fixed from the same depth


@dataclass(frozen=True)
class Measurement:
    """One character's results. Depths are (poses, regions, regions) in centimetres, for unordered pairs."""

    exact_depths: FloatArray
    depths: FloatArray
    floor_errors: FloatArray  # (poses,) centimetres between the lowest skin and the lowest evaluated vertex
    build_seconds: float
    seconds: float  # per frame
    baseline_seconds: float


def select_excerpts(data: Path, patterns: Sequence[str], count: int, rng: np.random.Generator) -> list[Clip]:
    excerpts = []
    for index in range(count):
        paths = sorted(data.glob(patterns[index % len(patterns)]))
        clip = read_clips(paths[rng.integers(len(paths))])[0]
        start = max(int(len(clip) - EXCERPT_S * clip.fps) // 2, 0)
        clip = resample_clip(trim_clip(clip, start, start + EXCERPT_S * clip.fps - 1), FPS)
        excerpts.append(replace(clip, first_frame=0.0, frame_step=1.0))
    return excerpts


def analyze_separately(clips: Sequence[Clip]) -> list[ClipAnalysis]:
    return [item for clip in clips if isinstance(item := analyze_clips([clip], CONFIG)[0], ClipAnalysis)]


def to_pair_depths(depths: FloatArray) -> FloatArray:
    """Convert (poses, limbs or regions, regions) body sizes to centimetres in the upper triangle."""
    depths = np.pad(depths, ((0, 0), (0, len(REGIONS) - depths.shape[1]), (0, 0)))
    return np.triu(np.maximum(depths, depths.swapaxes(1, 2))) * STANDARD_SIZE_CM


def measure_character(character: Character, clips: Sequence[Clip], directory: Path) -> Measurement:
    start = time.process_time()
    get_skin_shape(character.rest_clip.skeleton, character.bones)
    build_seconds = time.process_time() - start
    find_deepest_intersections(analyze_separately(clips[:1])[0])  # selects the probes, once per shape
    analyses, depths, heights = analyze_separately(clips), [], []
    start = time.process_time()
    for analysis in analyses:
        points, clearances = find_deepest_intersections(analysis).points, analysis.skin_clearances
        assert clearances is not None
        clip_depths = np.zeros((len(clearances), len(REGIONS), len(REGIONS)))
        clip_depths[points.sample_indices, ROLE_REGIONS[points.roles], ROLE_REGIONS[points.other_roles]] = points.depths
        depths.append(clip_depths[::POSE_STRIDE])
        heights.append(clearances.min(axis=1)[::POSE_STRIDE] + analysis.floor_height)
    seconds = (time.process_time() - start) / sum(map(len, clips))
    reference = run_exact_test(character, analyses, directory)
    return Measurement(
        to_pair_depths(reference.depths),
        to_pair_depths(np.concatenate(depths)),
        np.abs(np.concatenate(heights) - reference.lowest_heights) * STANDARD_SIZE_CM,
        build_seconds,
        seconds,
        reference.seconds,
    )


def format_detection_row(name: str, measurements: Sequence[Measurement]) -> list[object]:
    exact, estimated, floor_errors = (
        np.concatenate([getattr(item, field) for item in measurements])
        for field in ("exact_depths", "depths", "floor_errors")
    )
    is_true, is_detected = exact > MIN_DEPTH_CM, estimated > MIN_DEPTH_CM
    build_seconds, seconds, baseline_seconds = (
        np.mean([getattr(item, field) for item in measurements])
        for field in ("build_seconds", "seconds", "baseline_seconds")
    )
    return [
        name,
        len(exact),
        int(is_true.sum()),
        compute_fraction(is_detected[is_true]),
        compute_fraction(is_true[is_detected]),
        f"{np.median(np.abs(exact - estimated)[is_true | is_detected]):.2f}" if is_true.any() else "",
        f"{np.percentile(floor_errors, 95):.2f}",
        f"{1000 * build_seconds:.0f}",
        f"{1000 * seconds:.2f}",
        f"{1000 * baseline_seconds:.1f}",
        f"{baseline_seconds / seconds:.0f}",
    ]


def measure_fix(character: Character, clips: Sequence[Clip], before: FloatArray, directory: Path) -> FloatArray:
    """Return the exact depths after the fix. Only the clips that it changes are measured again."""
    request = FixRequest(checks=["mesh_intersection"], pin_ends=False)
    results = [fix_clip(clip, CONFIG, request) for clip in clips]
    is_changed = np.repeat(
        [result.correction is not None for result in results], [-(-len(clip) // POSE_STRIDE) for clip in clips]
    )
    after = before.copy()
    if analyses := analyze_separately([result.clip for result in results if result.correction]):
        after[is_changed] = to_pair_depths(run_exact_test(character, analyses, directory).depths)
    return after


def format_fix_row(name: str, pairs: Sequence[tuple[FloatArray, FloatArray]]) -> list[object]:
    before, after = (np.concatenate(depths) for depths in zip(*pairs, strict=True))
    is_deep = before > MIN_DEPTH_CM
    is_counted = is_deep | (after > MIN_DEPTH_CM)  # an intersection that the fix adds counts against it
    removed_fraction = float(1 - after[is_counted].sum() / before[is_counted].sum()) if is_deep.any() else np.nan
    return [name, int(is_deep.sum()), int((after > MIN_DEPTH_CM).sum()), removed_fraction]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--development", action="store_true", help="use the motion on which the method was tuned")
    parser.add_argument("--clips", type=int, default=6, help="the number of excerpts per character")
    parser.add_argument("--characters", default="*", help="a glob of their names")
    parser.add_argument("--fix", action="store_true", help="also measure the fix")
    parser.add_argument("--keep", type=Path, help="a directory that keeps the exact results for later runs")
    arguments = parser.parse_args()
    data, sources = arguments.data.resolve(), DEVELOPMENT_SOURCES if arguments.development else TEST_SOURCES
    measurements, fixes = {}, {}
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = (arguments.keep or Path(temporary_directory)).resolve()
        directory.mkdir(parents=True, exist_ok=True)
        for path in sorted(data.glob(f"characters/*/{arguments.characters}.[fg][bl][xb]")):
            character, rng = read_character(path), np.random.default_rng([arguments.development, *path.name.encode()])
            clips = [retarget_clip(clip, character) for clip in select_excerpts(data, sources, arguments.clips, rng)]
            measurements[path.stem] = measurement = measure_character(character, clips, directory)
            if arguments.fix:
                before = measurement.exact_depths
                fixes[path.stem] = before, measure_fix(character, clips, before, directory)
    header = "Character,Poses,Intersections,Recall %,Precision %,Depth error cm,Lowest skin error cm"
    print_table(
        "Intersections deeper than 3 cm",
        f"{header},Build ms,ms per frame,BVHTree ms per frame,Speed-up".split(","),
        [format_detection_row(name, [item]) for name, item in measurements.items()]
        + [format_detection_row("all", list(measurements.values()))],
    )
    if fixes:
        rows = [format_fix_row(name, [pair]) for name, pair in fixes.items()]
        header = "Character,Before,After,Depth removed %"
        print_table("The fix", header.split(","), [*rows, format_fix_row("all", list(fixes.values()))])


if __name__ == "__main__":
    main()
