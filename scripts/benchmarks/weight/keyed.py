"""Recall of the weight checks on procedurally keyed faults of random sizes and frame rates, and their fixes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motion_judge.fixes.pipeline import fix_clip
from motion_judge.fixes.request import FixRequest
from motion_judge.formats.registry import read_clips
from motion_judge.motion.clip import Clip
from motion_judge.schema.config import Config
from motion_judge.scoring.scorer import score_clips
from scripts.benchmarks.common.tables import print_table
from scripts.benchmarks.weight.metrics import (
    estimate_center,
    get_role_positions,
    measure_gravity,
    measure_knee_flexions,
)
from scripts.benchmarks.weight.mocap import WEIGHT_CHECKS, list_weight_findings
from testkit.keyed_motion import KeyedRig

CONFIG = Config(preset="game", loop=False)
LEG_LENGTHS, FRAME_RATES = (0.55, 0.85, 1.1, 1.5), (24.0, 30.0, 60.0)
MAX_GRAVITY_ERROR = 0.1  # fraction
# Leg lengths, for a fixed clip: the sideways range of a flight, and the distance from the feet.
MAX_SWERVE, MAX_BALANCE_ERROR = 0.03, 0.08
FOOT_LENGTH = 0.15  # leg lengths from the ankle forwards to the ball of the foot
MIN_FLEXION_DEGREES = 15


class Case(NamedTuple):
    kind: str
    check: str | None  # None for a control
    clip: Clip
    is_fixed: Callable[[Clip], bool] = bool


def create_cases(rig: KeyedRig, rng: np.random.Generator) -> Iterator[Case]:
    """Yield one case of each kind, with random parameters. Lengths are in leg lengths."""
    uniform, time_scale = rng.uniform, (rig.leg_length / 0.85) ** 0.5

    def create_jump(kind: str, check: str | None, seconds: float, gravity: float, swerve: float = 0) -> Case:
        flight_s = seconds * time_scale
        indices = slice(int(rig.fps) + 1, int((1 + flight_s) * rig.fps))

        def is_fixed(clip: Clip) -> bool:
            is_straight = np.ptp(estimate_center(clip)[indices, 0]) < MAX_SWERVE * rig.leg_length
            return bool(is_straight and abs(measure_gravity(clip, indices) / 9.81 - 1) < MAX_GRAVITY_ERROR)

        return Case(kind, check, rig.create_jump(flight_s, gravity, uniform(0, 1.5), swerve), is_fixed)

    def create_hold(kind: str, check: str | None, distance: float, degrees: float, lift: float, arms: float) -> Case:
        def is_fixed(clip: Clip) -> bool:
            index, positions = round(1.8 * rig.fps), get_role_positions(clip)
            sides = ("left", "right")[: 1 if lift else 2]
            ankles = np.array([positions[f"{side}_foot"][index, ::2] for side in sides])
            points = np.vstack([ankles, np.add(ankles, [0, FOOT_LENGTH * rig.leg_length])])
            center = estimate_center(clip)[index, ::2]
            error = np.linalg.norm(center - np.clip(center, points.min(axis=0), points.max(axis=0)))
            return bool(error < MAX_BALANCE_ERROR * rig.leg_length)

        offset = distance * np.sin(np.radians(degrees)), distance * np.cos(np.radians(degrees))
        return Case(kind, check, rig.create_hold(offset, lift, uniform(1.2, 2.5), arms), is_fixed)

    def is_knee_soft(clip: Clip) -> bool:
        return bool(measure_knee_flexions(clip)[int(rig.fps) : -int(rig.fps)].min() > MIN_FLEXION_DEGREES)

    yield create_jump("Slow jump", "gravity", uniform(0.7, 1.1), uniform(2.5, 4))
    yield create_jump("Fast jump", "gravity", uniform(0.38, 0.5), uniform(25, 45))
    yield create_jump("Swerve", "gravity", uniform(0.45, 0.7), 9.81, uniform(0.25, 0.5))
    yield create_hold("One-leg hold", "balance", uniform(0.4, 0.55), uniform(0, 360), uniform(0.15, 0.4), 0)
    yield create_hold("One-leg hold, arms out", "balance", uniform(0.4, 0.55), uniform(0, 360), uniform(0.15, 0.4), 65)
    yield create_hold("Lean on both feet", "balance", uniform(0.45, 0.6), uniform(-100, 100), 0, 0)
    yield Case("Knee lock", "overextension", rig.create_walk(uniform(0.6, 0.8), uniform(-0.01, 0.02)), is_knee_soft)
    yield create_jump("Correct jump", None, uniform(0.4, 0.8), uniform(8.5, 12))
    yield create_hold("Balanced hold", None, uniform(0, 0.08), uniform(-90, 90), rng.choice([0, 0.3]), uniform(0, 65))
    yield Case("Walk", None, rig.create_walk(uniform(0.4, 0.6), uniform(0.08, 0.12)))


def run_keyed_benchmark(paths: Sequence[Path], should_fix: bool, count: int, seed: int) -> None:
    """Print a row for each kind of case. The rest pose of each file in `paths` must stand upright, with Y up."""
    rng, counts = np.random.default_rng(seed), dict[str, Counter[str]]()
    for path in paths:
        template = read_clips(path)[0]
        for _ in range(count):
            rig = KeyedRig(template, rng.choice(LEG_LENGTHS), rng.choice(FRAME_RATES))
            for kind, check, clip, is_fixed in create_cases(rig, rng):
                result, row = score_clips([clip], CONFIG)[0], counts.setdefault(kind, Counter())
                # A fault counts only if it is a finding of its own, not the effect of another.
                findings = result.findings if check else list_weight_findings(result)
                checks = [check] if check else WEIGHT_CHECKS
                is_reported = any(finding.check in checks and finding.severity != "info" for finding in findings)
                row.update(cases=1, reported=is_reported)
                if should_fix and check and is_reported:
                    row.update(fixed=is_fixed(fix_clip(clip, CONFIG, FixRequest(checks=[check])).clip))
    rows = [(kind, row["cases"], row["reported"], row.get("fixed", "")) for kind, row in counts.items()]
    print_table("Keyed cases", ["Kind", "Cases", "Reported", "Fixed"], rows)
