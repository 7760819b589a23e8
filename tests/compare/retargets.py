"""Copies of the demo character with other proportions, fingers and hand contacts."""

from dataclasses import replace

import numpy as np

from tests.support.edits import make_envelope, make_idle, rotate_bone, translate_root


def get_checks_and_causes(result):
    return [(entry.check, entry.cause) for entry in result.findings if entry.severity != "info"]


def scale_bone_offsets(clip, suffixes, factor):
    """Return `clip` with the offsets of the bones whose names end in `suffixes` multiplied by `factor`."""
    factors = np.array([[factor if name.endswith(suffixes) else 1] for name in clip.skeleton.names], np.float32)
    skeleton = replace(clip.skeleton, rest_positions=clip.skeleton.rest_positions * factors)
    return replace(clip, skeleton=skeleton, positions=clip.positions * factors)


def lengthen_legs(clip, root=(1.3, 1.3, 1.3)):
    clip = scale_bone_offsets(clip, ("Leg", "Foot", "ToeBase"), 1.3)
    return translate_root(clip, clip.positions[:, 0] * (np.array(root) - 1))


def mirror_clip(clip):
    names = clip.skeleton.names
    mirrored_indices = [
        names.index(n.replace("Left", "Right") if "Left" in n else n.replace("Right", "Left")) for n in names
    ]
    flip = np.array([1, 1, -1, -1], np.float32), np.array([-1, 1, 1], np.float32)
    return replace(
        clip,
        rotations=clip.rotations[:, mirrored_indices] * flip[0],
        positions=clip.positions[:, mirrored_indices] * flip[1],
    )


def apply_a_pose_offset(clip, degrees=44):
    return rotate_bone(rotate_bone(clip, "LeftArm", [0, 0, degrees]), "RightArm", [0, 0, -degrees])


def set_rotation(clip, bone, degrees):
    """Return `clip` with the local rotation of `bone` set to the rotation vector `degrees`."""
    rotations = clip.rotations.copy()
    rotations[:, clip.skeleton.names.index(bone)] = [1, 0, 0, 0]
    return rotate_bone(replace(clip, rotations=rotations), bone, degrees)


def make_hands_approach(degrees):
    """Return an idle whose arms swing from the sides to the front by `degrees`, and stay there for two seconds."""
    clip = make_idle()
    for side, sign in (("Left", 1), ("Right", -1)):
        clip = rotate_bone(clip, f"{side}Arm", [0, 0, 72 * sign])
        clip = rotate_bone(clip, f"{side}Arm", make_envelope(clip, 10, 110, 20)[:, None] * [0, -degrees * sign, 0])
    return clip


def add_left_fingers(clip, curl_degrees):
    """Return `clip` with a thumb and two fingers on the left hand. Each finger joint curls by `curl_degrees`."""
    skeleton = clip.skeleton
    names, parents, offsets = list(skeleton.names), list(skeleton.parents), []
    for finger, base in (("Thumb", [2, 0, 3]), ("Index", [9, 0, 2]), ("Ring", [9, 0, -2])):
        step = [2, 0, 2] if finger == "Thumb" else [3, 0, 0]
        for joint in range(3):
            parents.append(len(names) - 1 if joint else names.index("LeftHand"))
            names.append(f"LeftHand{finger}{joint + 1}")
            offsets.append(step if joint else base)
    rest_positions = np.float32(offsets)
    rest_rotations = np.tile(np.float32([1, 0, 0, 0]), (len(offsets), 1))
    clip = replace(
        clip,
        skeleton=replace(
            skeleton,
            names=tuple(names),
            parents=tuple(parents),
            rest_rotations=np.concatenate([skeleton.rest_rotations, rest_rotations]),
            rest_positions=np.concatenate([skeleton.rest_positions, rest_positions]),
            tip_offsets=np.concatenate([skeleton.tip_offsets, 0 * rest_positions]),
        ),
        rotations=np.concatenate([clip.rotations, np.tile(rest_rotations, (len(clip), 1, 1))], axis=1),
        positions=np.concatenate([clip.positions, np.tile(rest_positions, (len(clip), 1, 1))], axis=1),
    )
    for name in names[-6:]:
        clip = rotate_bone(clip, name, [0, 0, -curl_degrees])
    return clip


def get_world_positions(clip, *bones):
    return clip.get_world_transforms([clip.skeleton.names.index(bone) for bone in bones] or None)[1]
