"""Measures the accuracy and speed of rig mapping, with the original bone names and with numbered bones.

Run from the repository root: python -m scripts.benchmarks.rig_mapping DATA
"""

import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from motion_judge.formats.registry import read_clips
from motion_judge.motion.clip import Clip
from motion_judge.rig.mapping.mapper import map_rig
from testkit.rig_builder import CHIBI_LENGTH_SCALES, describe_chain
from testkit.rig_conventions import COMMON_CONVENTIONS, make_mixamo_rig
from testkit.rig_conventions_games import GAME_CONVENTIONS
from testkit.rig_conventions_rare import RARE_CONVENTIONS
from testkit.rig_expected_maps import (
    CREATURE_RIG_MAPS,
    MOCAP_RIG_MAPS,
    SAMPLE_RIG_MAPS,
    ExpectedMap,
    find_mapping_errors,
    rename_bones,
)
from testkit.rig_files import read_rig

Rigs = dict[str, tuple[list[Clip], ExpectedMap | None]]
EXPECTED_MAPS = SAMPLE_RIG_MAPS | MOCAP_RIG_MAPS
MAX_FILES_PER_SET = 40


def report_accuracy(title: str, rigs: Rigs) -> None:
    """Print how many of `rigs` have every role mapped correctly in every clip, and the median mapping time."""
    for naming in ("named", "renamed"):
        errors_by_rig, seconds = {}, []
        for name, (clips, expected_map) in rigs.items():
            for clip in clips:
                input_clip = clip if naming == "named" else rename_bones(clip)
                start = time.process_time()
                rig_map = map_rig(input_clip)
                seconds.append(time.process_time() - start)
                if roles := find_mapping_errors(rig_map, clip.skeleton.names, expected_map):
                    errors_by_rig[name] = " ".join(roles)
        correct_count = len(rigs) - len(errors_by_rig)
        print(f"{title}, {naming}: {correct_count} of {len(rigs)}, median {1000 * statistics.median(seconds):.1f} ms")
        for wrong_roles, count in Counter(errors_by_rig.values()).items():
            example = next(name for name in errors_by_rig if errors_by_rig[name] == wrong_roles)
            print(f"    {count} wrong in {wrong_roles}, such as {example}")


def sample_mocap_takes(data_directory: Path) -> Rigs:
    """Sample takes evenly from each mocap set, each with the expected map of the skeleton that has its bone names."""
    map_by_bone_names = {
        frozenset(read_rig(data_directory, key)[0].skeleton.names): EXPECTED_MAPS[key]
        for key in EXPECTED_MAPS
        if key.endswith(".bvh")
    }
    takes: Rigs = {}
    for directory in sorted({(data_directory / key).parent for key in MOCAP_RIG_MAPS}):
        files = sorted(directory.glob("*.bvh"))
        for path in files[:: -(-len(files) // MAX_FILES_PER_SET)]:
            clips = read_clips(path)
            if expected_map := map_by_bone_names.get(frozenset(clips[0].skeleton.names)):
                takes[path.name] = clips, expected_map
    return takes


def main(data_directory: Path) -> None:
    for title, expected_maps in (("zoo and keyframed", SAMPLE_RIG_MAPS), ("creatures", CREATURE_RIG_MAPS)):
        report_accuracy(
            title, {key: (read_rig(data_directory, key), expected_map) for key, expected_map in expected_maps.items()}
        )
    report_accuracy("mocap takes", sample_mocap_takes(data_directory))
    for title, length_scales in (("built rigs", {}), ("built rigs, chibi", CHIBI_LENGTH_SCALES)):
        report_accuracy(
            title,
            {
                name: ([rig.build_clip(stretch=length_scales)], rig.get_expected_map())
                for name, rig in (COMMON_CONVENTIONS | GAME_CONVENTIONS | RARE_CONVENTIONS).items()
            },
        )
    for strand_count in (50, 200):
        hair = (
            describe_chain("Head", f"*Hair{n}_", ("head", (n / 25, 15, -8)), (0, -2, -0.5), 10)
            for n in range(strand_count)
        )
        rig = make_mixamo_rig(extra="".join(hair))
        report_accuracy(f"{20 * strand_count} bones of hair", {"hair": ([rig.build_clip()], rig.get_expected_map())})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
