"""Has Blender run the exact test on poses of a character."""

import json
import subprocess
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motion_judge.analysis.clip_analysis import ClipAnalysis
from motion_judge.analysis.skin_intersections import IS_TESTED, compute_crease_radius
from motion_judge.analysis.skin_parts import MOVING_LIMBS, ROLE_REGIONS, assign_bone_roles
from motion_judge.common.array_types import FloatArray
from motion_judge.formats.blender.process import find_blender
from motion_judge.formats.skin_assembly import to_homogeneous
from motion_judge.motion.clip import Clip
from motion_judge.motion.skin_mesh import pose_to_matrices
from motion_judge.rig.roles import ROLES
from scripts.benchmarks.skin.characters import Character

POSE_STRIDE = 5  # the exact test measures every fifth sample
_Y_UP_TO_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])


class Reference(NamedTuple):
    depths: FloatArray  # (poses, limbs, regions) in body sizes
    lowest_heights: FloatArray  # (poses,) of any vertex, in body sizes
    seconds: float  # per frame, to evaluate the mesh and call BVHTree.overlap


def run_exact_test(character: Character, analyses: Sequence[ClipAnalysis], directory: Path) -> Reference:
    """Measure the clips of `analyses` in order. A result that `directory` holds for the same job is reused."""
    skin, skeleton = analyses[0].skin, character.rest_clip.skeleton
    assert skin and skeleton.skin
    roles = dict(zip(skeleton.names, assign_bone_roles(skeleton.skin, skeleton.parents, character.bones), strict=True))
    job = {
        "path": str(character.path),
        "names": skeleton.names,
        "body_size": round(skin.body_size, 4),
        "regions": {name: int(ROLE_REGIONS[max(role, 0)]) for name, role in roles.items()},
        "hand_bones": [name for name, role in roles.items() if ROLES[role].endswith("hand")],
        "is_tested": IS_TESTED.tolist(),
        "creases": [
            (
                skeleton.names[character.bones[limb.replace("_", "_upper_")]],
                round(compute_crease_radius(skin.shape, limb), 2),
            )
            for limb in MOVING_LIMBS
        ],
    }
    axes = _Y_UP_TO_Z_UP if character.rest_clip.up_axis == "y" else np.eye(4)
    poses = np.concatenate([_get_world_matrices(analysis.clip)[::POSE_STRIDE] for analysis in analyses])
    deltas = axes @ poses @ np.linalg.inv(_get_world_matrices(character.rest_clip)) @ axes.T
    digest = zlib.crc32(json.dumps(job).encode() + (deltas.round(3) + 0).tobytes())
    path = directory / f"{character.path.stem}-{digest:08x}.json"
    if not path.with_suffix(".npz").exists():
        if (blender := find_blender()) is None:
            raise SystemExit("Blender was not found. Set MOTION_JUDGE_BLENDER.")
        path.write_text(json.dumps(job), encoding="utf-8")
        np.save(path.with_suffix(".npy"), deltas)
        script = Path(__file__).with_name("exact_test.py")
        code = f"import runpy; runpy.run_path({str(script)!r})['run_job']({str(path)!r})"
        subprocess.run(blender.build_command(code), check=True, stdout=subprocess.DEVNULL)
    with np.load(path.with_suffix(".npz")) as arrays:
        return Reference(arrays["depths"], arrays["lowest_heights"], float(arrays["seconds"]))


def _get_world_matrices(clip: Clip) -> FloatArray:
    return to_homogeneous(pose_to_matrices(*clip.get_world_transforms()))
