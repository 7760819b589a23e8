"""The description of each likely cause of a retargeting fault, keyed by `Finding.cause`."""

CAUSES = {
    "rest_pose": "the rigs' rest poses differ there; match them before retargeting",
    "a_pose": "A-pose against T-pose; match the rest poses before retargeting",
    "unmapped": "that bone is missing from the retarget's bone map",
    "bone_axes": "the bones' roll or axes differ, and rotations were copied without allowing for it",
    "edited": "an IK target, a joint limit or an edit takes over there",
    "other_motion": "the two are paired wrongly, or every bone's axes differ",
    "mirrored": "an axis was flipped on export or import, or the action was mirrored",
    "crossed": "left and right are swapped in the retarget's bone map",
    "frame_rate": "frames were copied one for one between different frame rates",
    "retimed": "the action or its strip was scaled in time",
    "frame_range": "the baked frame range is not the source's",
    "hips_dropped": "the hips' translation was not retargeted",
    "root_dropped": "the root motion was not retargeted",
    "root_scale": "the root's path was not scaled with the legs",
    "units": "the root's translation is in other units",
    "root_axes": "the root's translation is on other axes than its rotation",
    "root_path": "the root was filtered, edited or keyed twice",
    "hip_height": "the hips' height was not fitted to the legs",
    "proportions": "the proportions differ, and no IK holds the contact",
}
