"""Lists the errors that the skin adds on keyframed packs. Run: python -m scripts.benchmarks.skin.packs DATA"""

import argparse
from dataclasses import replace
from pathlib import Path

from motion_judge.formats.registry import read_clips
from motion_judge.scoring.scorer import score_clips
from scripts.benchmarks.common.tables import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    rows = []
    for path in sorted(parser.parse_args().data.glob("train/keyframed/*/*.gl*")):
        clips = read_clips(path)
        skeleton = replace(clips[0].skeleton, skin=None)
        results, error_count = score_clips(clips), 0
        for result, result_without_skin in zip(
            results, score_clips([replace(clip, skeleton=skeleton) for clip in clips]), strict=True
        ):
            failed_checks = {finding.check for finding in result_without_skin.findings if finding.severity == "error"}
            errors = [
                finding
                for finding in result.findings
                if finding.severity == "error" and finding.check not in failed_checks
            ]
            error_count += bool(errors)
            for finding in errors:
                print(f"{path.parent.name} {result.action} {finding.start}:{finding.end} {finding.message}")
        intersection_count = sum(
            any(finding.check == "mesh_intersection" for finding in result.findings) for result in results
        )
        rows.append((path.parent.name, len(clips), intersection_count, error_count))
    print_table("Packs", ("Pack", "Clips", "With mesh_intersection", "With an error that the skin adds"), rows)


if __name__ == "__main__":
    main()
