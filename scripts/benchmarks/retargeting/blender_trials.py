"""Has Blender retarget motion capture onto the test characters, and loads the results as clips."""

import json
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from motion_judge.formats.blender.process import find_blender
from motion_judge.formats.bvh import read_bvh, write_bvh
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.motion.kinematics import matrices_to_local
from motion_judge.motion.resampling import resample_clip, trim_clip
from scripts.benchmarks.retargeting.blender_setups import CORRECT_SETUPS, FAULTY_SETUPS, Setup
from testkit.rig_expected_maps import MOCAP_RIG_MAPS, SAMPLE_RIG_MAPS

FPS, EXCERPT_S = 30.0, 3.0
FAULTS_PER_SOURCE = 5
MIN_TRAVEL = 1.0  # leg lengths; a fault of the root's path cannot be seen in less
MIN_VISIBLE_DIFFERENCE = 25.0  # degrees; rigs with like axes or rest poses turn some faulty set-ups into correct ones
BONE_MAP_BY_CHARACTER_DIRECTORY = {
    "kaykit": "train/keyframed/kaykit/Knight.glb",
    "mesh2motion": "zoo/unreal_names_mesh2motion.glb",
    "rocketbox": "zoo/biped_rocketbox.fbx",
}
BONE_MAP_BY_STUDIO = {
    "train/cmu-full": "test/hdm05/HDM_bd_depositFloorR_001_120.bvh",  # the same bone names
    "test/hdm05": "test/hdm05/HDM_bd_depositFloorR_001_120.bvh",
    "test/kimodo": "test/kimodo/01_single_text_prompt.bvh",
}


@dataclass(frozen=True)
class Trial:
    setup_name: str
    character: str
    source: Clip
    target: Clip


def generate_blender_trials(
    data_directory: Path, studios: Sequence[str], count: int, directory: Path
) -> Iterator[Trial]:
    """Yield the retargets of `count` excerpts. Those that `directory` already holds are not baked again."""
    plan_path = directory / "plan.json"
    if not plan_path.exists():
        _bake_retargets(list(_plan_groups(data_directory, studios, count, directory)), plan_path)
    for group in json.loads(plan_path.read_text(encoding="utf-8")):
        source = replace(read_bvh(Path(group["source"])), action="")
        targets = {name: _load_clip(Path(path)) for name, path in zip(group["names"], group["setups"], strict=True)}
        for name, target in targets.items():
            if name in CORRECT_SETUPS or _is_visible(FAULTY_SETUPS[name].setup, target, targets["rotations only"]):
                yield Trial(name, Path(group["character"]).stem, source, target)


def _plan_groups(
    data_directory: Path, studios: Sequence[str], count: int, directory: Path
) -> Iterator[dict[str, object]]:
    """Yield one excerpt and one character at a time, with all correct set-ups and the least used faulty ones."""
    rng = np.random.default_rng(7)
    paths = sorted(path for path in (data_directory / "characters").glob("*/*") if path.suffix in (".glb", ".fbx"))
    characters = cycle(paths[index] for index in rng.permutation(len(paths)))
    use_counts = dict.fromkeys(FAULTY_SETUPS, 0)
    for index, (studio, excerpt) in enumerate(islice(_sample_excerpts(data_directory, studios, rng), count)):
        source_path, character = directory / f"{index}.bvh", next(characters)
        write_bvh(excerpt, source_path)
        source_bones = _get_first_names(MOCAP_RIG_MAPS[BONE_MAP_BY_STUDIO[studio]])
        has_travel = _measure_travel(excerpt, source_bones) > MIN_TRAVEL
        faults = [name for name, fault in FAULTY_SETUPS.items() if has_travel or not fault.needs_travel]
        faults = sorted(faults, key=use_counts.__getitem__)[:FAULTS_PER_SOURCE]
        use_counts |= {name: use_counts[name] + 1 for name in faults}
        setups = CORRECT_SETUPS | {name: FAULTY_SETUPS[name].setup for name in faults}
        yield {
            "source": str(source_path),
            "source_bones": source_bones,
            "frame_count": len(excerpt),
            "character": str(character),
            "character_bones": _get_first_names(
                SAMPLE_RIG_MAPS[BONE_MAP_BY_CHARACTER_DIRECTORY[character.parent.name]]
            ),
            "names": list(setups),
            "setups": {str(directory / f"{index}-{i}.npz"): asdict(setup) for i, setup in enumerate(setups.values())},
        }


def _sample_excerpts(
    data_directory: Path, studios: Sequence[str], rng: np.random.Generator
) -> Iterator[tuple[str, Clip]]:
    paths = [(studio, path) for studio in studios for path in sorted((data_directory / studio).glob("*.bvh"))]
    for index in rng.permutation(len(paths)):
        studio, path = paths[index]
        clip = resample_clip(read_bvh(path), FPS)
        length = round(EXCERPT_S * FPS)
        if len(clip) > length + 1:
            start = int(rng.integers(1, len(clip) - length))  # the first frame may be a T-pose
            yield studio, trim_clip(replace(clip, first_frame=0.0, frame_step=1.0), start, start + length - 1)


def _get_first_names(bone_map: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {role: names[0] for role, names in bone_map.items() if names[0] != "-"}


def _measure_travel(clip: Clip, bones: Mapping[str, str]) -> float:
    """Return the horizontal extent of the left hip's path, in leg lengths."""
    leg = [clip.skeleton.names.index(bones[f"left_{part}"]) for part in ("upper_leg", "lower_leg", "foot")]
    positions = clip.get_world_transforms(leg)[1]
    return float(
        np.ptp(positions[:, 0, ::2], axis=0).max() / np.linalg.norm(np.diff(positions[0], axis=0), axis=1).sum()
    )


def _bake_retargets(groups: list[dict[str, object]], plan_path: Path) -> None:
    blender = find_blender()
    if blender is None:
        raise SystemExit("Blender was not found. Set MOTION_JUDGE_BLENDER.")
    pending_path = plan_path.with_suffix(".pending")
    pending_path.write_text(json.dumps(groups), encoding="utf-8")
    script = Path(__file__).with_name("blender_retargeter.py")
    code = f"import runpy; runpy.run_path({str(script)!r})['run_plan']({str(pending_path)!r})"
    subprocess.run(blender.build_command(code), check=True, stdout=subprocess.DEVNULL)
    pending_path.rename(plan_path)


def _load_clip(path: Path) -> Clip:
    with np.load(path) as arrays:
        parents = tuple(map(int, arrays["parents"]))
        rest_rotations, rest_positions = matrices_to_local(parents, arrays["rest"])
        skeleton = Skeleton(
            tuple(map(str, arrays["names"])),
            parents,
            rest_rotations,
            rest_positions,
            np.zeros_like(rest_positions),
            bind_pose=(rest_rotations, rest_positions),
        )
        return Clip(skeleton, *matrices_to_local(parents, arrays["poses"]), FPS, source="target", up_axis="z")


def _is_visible(setup: Setup, target: Clip, correct: Clip) -> bool:
    """Return whether `setup` is faulty on any rigs, or rotates a bone visibly away from the `correct` retarget."""
    if setup.matched_limbs and not (setup.local_space_roles or setup.world_space_roles or setup.unmapped_roles):
        return True
    cosines = np.abs(np.sum(target.get_world_transforms()[0] * correct.get_world_transforms()[0], axis=-1))
    return bool(np.median(np.degrees(2 * np.arccos(np.minimum(cosines, 1))), axis=0).max() > MIN_VISIBLE_DIFFERENCE)
