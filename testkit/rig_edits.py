"""Edits a clip's bone hierarchy, and finds the roles that are then mapped incorrectly."""

import re
from dataclasses import replace

from motion_judge.motion.kinematics import world_to_local
from motion_judge.rig.mapping.mapper import map_rig
from testkit.rig_expected_maps import find_mapping_errors, rename_bones


def find_mismapped_roles(clip, expected_map, anonymize=False):
    return find_mapping_errors(map_rig(rename_bones(clip) if anonymize else clip), clip.skeleton.names, expected_map)


def remove_bones(clip, pattern):
    """Remove the bones whose names match `pattern`, and reparent their children to the nearest remaining ancestor."""
    skeleton = clip.skeleton
    kept_bones = [bone for bone, name in enumerate(skeleton.names) if not re.search(pattern, name)]
    parents = []
    for bone in kept_bones:
        parent = skeleton.parents[bone]
        while parent >= 0 and parent not in kept_bones:
            parent = skeleton.parents[parent]
        parents.append(kept_bones.index(parent) if parent >= 0 else -1)
    return reparent_bones(clip, kept_bones, parents)


def reparent_bones(clip, kept_bones, parents):
    skeleton = clip.skeleton
    rest = world_to_local(parents, *(values[kept_bones] for values in skeleton.get_rest_transforms()))
    rotations, positions = world_to_local(parents, *clip.get_world_transforms(kept_bones))
    names = tuple(skeleton.names[bone] for bone in kept_bones)
    skeleton = type(skeleton)(names, tuple(parents), *rest, skeleton.tip_offsets[kept_bones])
    return replace(clip, skeleton=skeleton, rotations=rotations, positions=positions)
