"""Measures `compare` on retargets made by Blender. Run: python -m scripts.benchmarks.retargeting.blender DATA

With --development it uses training motion, on which the thresholds are tuned. Otherwise it uses test studios.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from motion_judge.compare.comparison import compare_clips
from motion_judge.schema.results import ClipResult
from scripts.benchmarks.retargeting.blender_setups import FAULTY_SETUPS
from scripts.benchmarks.retargeting.blender_trials import generate_blender_trials

DEVELOPMENT_STUDIOS, TEST_STUDIOS = ("train/cmu-full",), ("test/hdm05", "test/kimodo")
TRUE_CAUSES_OF_CORRECT_SETUPS = (None, "source", "proportions")  # every character differs from the captured body


def has_correct_causes(result: ClipResult, setup_name: str) -> bool:
    """Return whether a faulty set-up fails with an expected cause, or a correct one is given no false cause."""
    if fault := FAULTY_SETUPS.get(setup_name):
        return any(finding.severity == "error" and finding.cause in fault.causes for finding in result.findings)
    return all(finding.cause in TRUE_CAUSES_OF_CORRECT_SETUPS for finding in result.findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--clips", type=int, default=34, help="the number of excerpts")
    parser.add_argument("--keep", type=Path, help="a directory that keeps the retargets for later runs")
    parser.add_argument("--verbose", action="store_true", help="show each miss and false cause")
    arguments = parser.parse_args()
    studios = DEVELOPMENT_STUDIOS if arguments.development else TEST_STUDIOS
    rows: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = (arguments.keep or Path(temporary_directory)).resolve()
        directory.mkdir(parents=True, exist_ok=True)
        for trial in generate_blender_trials(arguments.data.resolve(), studios, arguments.clips, directory):
            result = compare_clips(trial.source, trial.target)
            is_correct = has_correct_causes(result, trial.setup_name)
            group = "faulty" if trial.setup_name in FAULTY_SETUPS else "correct"
            group += ", with IK" if group == "correct" and "IK" in trial.setup_name else ""
            for row in (trial.setup_name, f"~ all {group}"):
                rows[row].append((not result.passed, is_correct))
            if arguments.verbose and not is_correct:
                print(f"{trial.setup_name}: {Path(trial.source.source).name} on {trial.character}", result.error or "")
                for finding in result.findings[:4]:
                    print(f"    {finding.severity} {finding.message.split('. Likely')[0]} [{finding.cause}]")
    print("| Set-up | Pairs | Fail | Causes correct |\n|---|---|---|---|")
    for row, outcomes in sorted(rows.items(), key=lambda item: ("~" in item[0], item[0] in FAULTY_SETUPS, item[0])):
        print(f"| {row.lstrip('~ ')} | {len(outcomes)} | {' | '.join(map(str, np.sum(outcomes, axis=0)))} |")


if __name__ == "__main__":
    main()
