"""Reads the takes that train the two flows, without pops in raw mocap and without duplicate keyframed actions."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from motion_judge.common.array_types import FloatArray
from motion_judge.motion import rotations as rot
from motion_judge.motion.filters import apply_maximum_filter, apply_median_filter
from motion_judge.rig.roles import ROLES
from motion_judge.training.data.dataset import (
    FLOW_SET_WEIGHTS,
    TrainingTake,
    create_missing_sets_error,
    read_file_takes,
)

_RAW_SETS = ("cmu-full",)
_MIN_POP_ACCELERATION = np.radians(15)  # per frame squared
_MIN_POP_RATIO = 5.0  # to the joint's median acceleration over the surrounding 0.5 s
_POP_MARGIN_FRAMES = 2
_MIN_SEGMENT_FRAMES = 30
_MODELLED_ROLE_INDICES = [index for index, role in enumerate(ROLES) if not role.endswith("toes")]
_FINGERPRINT_POSE_COUNT = 8
_MAX_DUPLICATE_DISTANCE = 0.03  # root mean square joint angle in radians
_MAX_VARIANT_DISTANCE = 0.15  # the same, for variants of one action such as a walk with different weapons


def list_flow_files(directory: Path) -> list[tuple[str, Path]]:
    """Return the set name and the path of each training file in `directory`.

    The files of one author share a set name, so that excluding a pack excludes all of its copies.
    """
    files = [(name, path) for name in FLOW_SET_WEIGHTS for path in sorted((directory / name).rglob("*.bvh"))]
    packs = [(path.parent.name, path) for path in sorted(directory.glob("keyframed/*/*.gl*"))]
    missing = [name for name in FLOW_SET_WEIGHTS if name not in dict(files)] + ([] if packs else ["keyframed"])
    if missing:
        raise create_missing_sets_error(directory, missing)
    packs += [("kaykit", path) for path in sorted(directory.glob("kaykit-animations/*.glb"))]
    packs += [("0ad", path) for path in sorted(directory.glob("0ad/biped/*.bvh"))]
    if (table_path := directory / "mesh2motion/clips.tsv").is_file():
        packs += [
            ("quaternius" if "quaternius" in row["tags"] else "mesh2motion", table_path.parent / row["file"])
            for row in csv.DictReader(table_path.read_text(encoding="utf-8").splitlines(), delimiter="\t")
            if row["file"].startswith("human/") and "motion-capture" not in row["tags"]
        ]
    return files + packs


def read_flow_takes(directory: Path) -> list[TrainingTake]:
    """Return the cleaned takes of all the training sets in `directory`."""
    return clean_takes(take for name, path in list_flow_files(directory) for take in read_file_takes(name, path))


def clean_takes(takes: Iterable[TrainingTake]) -> list[TrainingTake]:
    """Split the raw mocap among `takes` at its pops, and deduplicate the keyframed ones."""
    mocap: list[TrainingTake] = []
    keyframed = []
    for take in takes:
        if take.is_keyframed:
            keyframed.append(take)
        else:
            mocap += split_at_pops(take) if take.set_name in _RAW_SETS else [take]
    return [*mocap, *deduplicate_takes(keyframed)]


def split_at_pops(take: TrainingTake) -> list[TrainingTake]:
    """Return the segments of `take`, of at least 1 s, in which no joint has an isolated spike of acceleration."""
    rotations = take.clip.rotations[:, _MODELLED_ROLE_INDICES]
    velocities = rot.quat_to_rotvec(rot.get_relative_quats(rotations[:-1], rotations[1:]))
    accelerations = np.pad(rot.compute_norm(np.diff(velocities, axis=0)), ((1, 1), (0, 0)))
    thresholds = np.maximum(_MIN_POP_RATIO * apply_median_filter(accelerations, 7), _MIN_POP_ACCELERATION)
    is_clean = apply_maximum_filter((accelerations / thresholds).max(axis=1), _POP_MARGIN_FRAMES) < 1
    bounds = np.flatnonzero(np.diff(is_clean, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [take.slice_frames(start, stop - start) for start, stop in bounds if stop - start >= _MIN_SEGMENT_FRAMES]


def deduplicate_takes(takes: Iterable[TrainingTake]) -> Iterator[TrainingTake]:
    """Yield `takes` without copies of an earlier take. A variant of an earlier take gets the split of that take."""
    fingerprints: list[FloatArray] = []
    splits: list[bool] = []
    for take in takes:
        fingerprint = take.clip.rotations[np.linspace(0, len(take.clip) - 1, _FINGERPRINT_POSE_COUNT).astype(int)]
        held_out = take.held_out
        if fingerprints:
            cosines = np.abs((np.array(fingerprints) * fingerprint).sum(axis=-1)).clip(max=1)
            distances = np.sqrt(((2 * np.arccos(cosines)) ** 2).mean(axis=(1, 2)))
            if distances.min() < _MAX_DUPLICATE_DISTANCE:
                continue
            if distances.min() < _MAX_VARIANT_DISTANCE:
                held_out = splits[distances.argmin()]
        fingerprints.append(fingerprint)
        splits.append(held_out)
        yield replace(take, held_out=held_out)
