"""Builds a walking clip from a text description of a bone hierarchy, so that any naming convention can be tested.

The line `Spine > Chest@chest > Neck@neck` adds a chain below an existing bone, or as a root if its first bone is new.
`@landmark` positions a bone at a landmark and attaches it to that landmark's segment. `@a~b` is halfway from `a` to
`b`, `@a~b.33` is a third of the way, and `@a+0,2,0` is offset in centimetres (left, up, forward). `*` expands to both
sides, and a `!` after the location marks a non-deforming bone.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from motion_judge.common.array_types import FloatArray
from motion_judge.motion.clip import Clip, Skeleton
from motion_judge.motion.kinematics import world_to_local
from testkit.rig_expected_maps import ExpectedMap, SideLabels, parse_expected_map

Vector = tuple[float, float, float]
EulerAngles = Mapping[str, Vector]

FRAME_COUNT = 24
# Landmark -> its parent and its T-pose position in cm, for the left side.
LANDMARKS = {
    "floor": (None, (0, 0, 0)),
    "hips": ("floor", (0, 98, 0)),
    "waist": ("hips", (0, 107, -1)),
    "ribs": ("waist", (0, 119, -1.5)),
    "chest": ("ribs", (0, 131, -2)),
    "neck": ("chest", (0, 149, -3)),
    "head": ("neck", (0, 159, -1)),
    "top": ("head", (0, 179, 1)),
    "eye": ("head", (3, 167, 8)),
    "jaw": ("head", (0, 160, 3)),
    "clavicle": ("chest", (4, 144, -1)),
    "arm": ("clavicle", (18, 143, -3)),
    "elbow": ("arm", (46, 143, -4)),
    "wrist": ("elbow", (72, 143, -3)),
    "knuckle": ("wrist", (81, 143, -3)),
    "hip": ("hips", (9, 93, 0)),
    "knee": ("hip", (9.5, 51, 1)),
    "ankle": ("knee", (10, 9, -2)),
    "ball": ("ankle", (10.5, 2, 11)),
    "tip": ("ball", (10.5, 2, 18)),
}
CHIBI_LENGTH_SCALES = {"knee": 0.45, "ankle": 0.45, "elbow": 0.6, "wrist": 0.6, "top": 2.8, "eye": 2.5, "ball": 0.8}


def describe_fingers(
    hand: str,
    pattern: str,
    digits: Sequence[object] = ("Thumb", "Index", "Middle", "Ring", "Pinky"),
    joints: Sequence[object] = (1, 2, 3),
) -> str:
    """Return the description lines for the fingers of `hand`. `pattern` is formatted with each digit and joint."""
    lines = []
    for digit_index, digit in enumerate(digits):
        locations = (f"knuckle+{3 * n - 6 * (digit_index == 0)},0,{4 - 2 * digit_index}" for n in range(len(joints)))
        bones = (
            f"{pattern.format(digit, joint)}@{location}" for joint, location in zip(joints, locations, strict=True)
        )
        lines.append(" > ".join([hand, *bones]))
    return "\n" + "\n".join(lines) + "\n"


class RigConvention(NamedTuple):
    bones: str
    trunk: str
    arm: str
    leg: str
    sides: SideLabels

    def build_clip(self, **options: Any) -> Clip:
        return build_rig_clip(self.bones, self.sides, **options)

    def get_expected_map(self) -> ExpectedMap:
        return parse_expected_map(self.trunk, self.arm, self.leg, self.sides)


def parse_convention(bones: str, sides: SideLabels, prefix: str = "") -> RigConvention:
    """Parse a hierarchy whose expected roles are marked as in `Pelvis@hips=hips`. `#` is replaced with `prefix`."""
    bones = bones.replace("#", prefix)
    bones_by_role: dict[str, list[str]] = {}
    for bone in bones.replace("\n", " > ").split(" > "):
        if "=" in bone:
            bones_by_role.setdefault(bone.split("=")[1].strip(), []).append(bone.split("@")[0].strip())
    groups = "hips spine chest neck head", "shoulder upper_arm lower_arm hand", "upper_leg lower_leg foot toes"
    trunk, arm, leg = (", ".join("|".join(bones_by_role.get(part, "-")) for part in group.split()) for group in groups)
    return RigConvention(re.sub(r"=\w+", "", bones), trunk, arm, leg, sides)


def make_simple_convention(
    trunk: str, arm: str, leg: str, sides: SideLabels, extra: str = "", prefix: str = ""
) -> RigConvention:
    """Build a convention from comma-separated chains with one bone per role.

    The torso may have several spine bones, and `-` omits a bone.
    """
    hips, *spine, chest, neck, head = trunk.split(", ")
    spine_bones = [f"{name}@waist+0,{20 * n / len(spine)},0{'' if n else '=spine'}" for n, name in enumerate(spine)]
    limbs = (
        (chest, arm, ["clavicle=shoulder", "arm=upper_arm", "elbow=lower_arm", "wrist=hand"]),
        (hips, leg, ["hip=upper_leg", "knee=lower_leg", "ankle=foot", "ball=toes"]),
    )
    lines = [[f"{hips}@hips=hips", *spine_bones, f"{chest}@chest=chest", f"{neck}@neck=neck", f"{head}@head=head"]]
    for parent, names, locations in limbs:
        lines.append(
            [parent, *(f"{name}@{location}" for name, location in zip(names.split(", "), locations, strict=True))]
        )
    text = "\n".join(" > ".join(bone for bone in line if not bone.startswith("-@")) for line in lines)
    return parse_convention(f"{text}\n{extra}", sides, prefix)


def describe_chain(parent: str, name: str, start: tuple[str, Vector], step: Vector, count: int) -> str:
    """Return the description line for a chain of `count` bones, such as cloth, hair or a tail."""
    landmark, start_offset = start
    locations = (",".join(str(a + n * b) for a, b in zip(start_offset, step, strict=True)) for n in range(count))
    return " > ".join([parent, *(f"{name}{n}@{landmark}+{location}" for n, location in enumerate(locations))]) + "\n"


def build_rig_clip(
    description: str, sides: SideLabels, *, stretch: Mapping[str, float] = {}, arms_down: float = 0, lean: float = 0
) -> Clip:
    """Build a walking clip with the hierarchy in `description`.

    `stretch` scales the offset of each named landmark from its parent. `arms_down` and `lean` are in degrees.
    """
    names, parents, locations, deforms = _parse_hierarchy(description, sides)
    phase = np.linspace(0, 2 * np.pi, FRAME_COUNT)
    poses = {}
    for sign in (1, -1):
        rest = {"arm": (0, 0, -sign * arms_down)}
        poses[sign] = _compute_landmark_poses(
            [rest, *(_compute_walk_angles(sign, frame_phase, lean) for frame_phase in phase)], sign, stretch
        )
    world_rotations, world_positions = [], []
    for location, sign in locations:
        landmark, target_landmark, fraction, offset = re.findall(r"^(\w+)(?:~([a-z]+)(\.\d+)?)?(?:\+(.*))?$", location)[
            0
        ]
        rotation, position = poses[sign][landmark]
        position = position + float(fraction or 0.5) * (poses[sign][target_landmark or landmark][1] - position)
        world_positions.append(
            position + rotation.apply(np.array((offset or "0,0,0").split(","), float) * (sign, 1, 1))
        )
        world_rotations.append(np.roll(rotation.as_quat(), 1, axis=-1))
    rotations, positions = world_to_local(parents, np.stack(world_rotations, axis=1), np.stack(world_positions, axis=1))
    rotations, positions = rotations.astype(np.float32), positions.astype(np.float32)
    deform_mask = None if all(deforms) else np.array(deforms)
    skeleton = Skeleton(
        tuple(names), tuple(parents), rotations[0], positions[0], np.zeros_like(positions[0]), deform_mask
    )
    return Clip(skeleton, rotations[1:], positions[1:], fps=30.0)


def _parse_hierarchy(
    description: str, sides: SideLabels
) -> tuple[list[str], list[int], list[tuple[str, int]], list[bool]]:
    index_by_name: dict[str, int] = {}
    parents, locations, deforms = [], [], []
    for line in filter(None, map(str.strip, description.splitlines())):
        for side_label, sign in zip(sides, (1, -1), strict=True):
            parent = -1
            for bone in line.replace("*", side_label).split(" > "):
                name, _, location = bone.partition("@")
                if name not in index_by_name:
                    index_by_name[name] = len(index_by_name)
                    parents.append(parent)
                    locations.append((location.rstrip("!"), sign))
                    deforms.append(not location.endswith("!"))
                parent = index_by_name[name]
    return list(index_by_name), parents, locations, deforms


def _compute_walk_angles(sign: int, phase: float, lean: float) -> EulerAngles:
    swing = sign * np.sin(phase)
    return {
        "hips": (lean, 4 * np.sin(phase), 0),
        "waist": (3, -3 * np.sin(phase), 0),
        "chest": (2, -4 * np.sin(phase), 0),
        "neck": (5 - lean / 3, 0, 0),
        "head": (-4 - lean / 3, 8 * np.cos(phase), 0),
        "clavicle": (0, 0, -sign * 4),
        "arm": (20 * swing - lean, 0, -sign * 72),
        "elbow": (0, -sign * (25 - 10 * swing), 0),
        "wrist": (10, 0, -sign * 8),
        "hip": (-8 - 22 * swing - lean, 0, 0),
        "knee": (25 + 20 * sign * np.cos(phase) + lean / 2, 0, 0),
        "ankle": (8 * swing, 0, 0),
        "ball": (-6, 0, 0),
    }


def _compute_landmark_poses(
    angles: Sequence[EulerAngles], sign: int, stretch: Mapping[str, float]
) -> dict[str, tuple[Rotation, FloatArray]]:
    """Return the world rotations and positions of each landmark, with one sample per element of `angles`."""
    transforms: dict[str, tuple[Rotation, FloatArray]] = {}
    for landmark, (parent, rest_position) in LANDMARKS.items():
        rotation = Rotation.from_euler("XYZ", [pose.get(landmark, (0, 0, 0)) for pose in angles], degrees=True)
        if parent is None:
            transforms[landmark] = rotation, np.zeros((len(angles), 3))
        else:
            offset = np.subtract(rest_position, LANDMARKS[parent][1]) * (sign, 1, 1) * stretch.get(landmark, 1)
            transforms[landmark] = (
                transforms[parent][0] * rotation,
                transforms[parent][1] + transforms[parent][0].apply(offset),
            )
    return transforms
