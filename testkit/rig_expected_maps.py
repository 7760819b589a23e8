"""The expected bone map of each rig in the motion data, model-labelled from its hierarchy, and a comparison."""

from collections.abc import Sequence
from dataclasses import replace

from motion_judge.motion.clip import Clip
from motion_judge.rig.mapping.mapper import RigMap
from motion_judge.rig.roles import ARM_PARTS, LEG_PARTS, ROLES, SIDES, TORSO_ROLES

ExpectedMap = dict[str, list[str]]
SideLabels = tuple[str, str]

SIDE_LETTERS, SIDE_WORDS, LOWERCASE_SIDE_LETTERS = ("L", "R"), ("Left", "Right"), ("l", "r")


def parse_expected_map(trunk: str, arm: str, leg: str, sides: SideLabels) -> ExpectedMap:
    """Parse comma-separated bone names in role order. `|` separates alternatives, `*` is the side, `-` is none."""
    expected_map = dict(zip(TORSO_ROLES, trunk.split(", "), strict=True))
    for side, side_label in zip(SIDES, sides, strict=True):
        for part, bones in zip(ARM_PARTS + LEG_PARTS, f"{arm}, {leg}".split(", "), strict=True):
            expected_map[f"{side}_{part}"] = bones.replace("*", side_label)
    return {role: bones.split("|") for role, bones in expected_map.items()}


def find_mapping_errors(rig_map: RigMap, names: Sequence[str], expected_map: ExpectedMap | None) -> dict[str, str]:
    """Return the mapped bone name for each incorrect role. If `expected_map` is None, no role may be mapped."""
    if expected_map is None:
        return {role: names[bone] for role, bone in rig_map.bones.items()}
    actual_map = {role: names[rig_map.bones[role]] if role in rig_map.bones else "-" for role in expected_map}
    return {role: name for role, name in actual_map.items() if name not in expected_map[role]}


def rename_bones(clip: Clip, names: Sequence[str] = ()) -> Clip:
    """Return `clip` with the bone `names`, or by default with bone_001, bone_002 and so on."""
    names = names or [f"bone_{index + 1:03}" for index in range(len(clip.skeleton.names))]
    return replace(clip, skeleton=replace(clip.skeleton, names=tuple(names), declared_roles=()))


def make_human_ik_map(trunk: str, toes: str = "*ToeBase", hand: str = "*Hand") -> ExpectedMap:
    return parse_expected_map(trunk, f"*Shoulder, *Arm, *ForeArm, {hand}", f"*UpLeg, *Leg, *Foot, {toes}", SIDE_WORDS)


def make_joint_name_map(trunk: str) -> ExpectedMap:
    return parse_expected_map(trunk, "*Collar, *Shoulder, *Elbow, *Wrist", "*Hip, *Knee, *Ankle, *Toe", SIDE_WORDS)


BIPED = parse_expected_map(
    "Bip01 Pelvis, Bip01 Spine, Bip01 Spine2, Bip01 Neck, Bip01 Head",
    "Bip01 * Clavicle, Bip01 * UpperArm, Bip01 * Forearm, Bip01 * Hand",
    "Bip01 * Thigh, Bip01 * Calf, Bip01 * Foot, Bip01 * Toe0",
    SIDE_LETTERS,
)
_CMU_HANDS = {"left_hand": ["LeftWrist", "lhand"], "right_hand": ["RightWrist", "rhand"]}  # one joint, and rigid
CMU = make_joint_name_map("Hips, lowerback, Chest2, lowerneck, Head") | _CMU_HANDS
DAZ = parse_expected_map(
    "hip, abdomen, chest, neck, head",
    "*Collar, *Shldr, *ForeArm, *Hand",
    "*Thigh, *Shin, *Foot, -",
    LOWERCASE_SIDE_LETTERS,
)
DRAWINGS = make_human_ik_map("Hips, Spine, Spine3, Neck, Head")
ACCAD = make_human_ik_map("Hips, ToSpine, Spine1, Neck, Head")
O3DE = parse_expected_map(
    "C_pelvis_JNT, C_spine_01_JNT, C_spine_04_JNT, C_neck_01_JNT, C_head_JNT",
    "*_clavicle_JNT, *_arm_JNT, *_elbow_JNT, *_wrist_JNT",
    "*_leg_JNT, *_knee_JNT, *_foot_JNT, *_toe_JNT",
    SIDE_LETTERS,
)
UNREAL_LIMBS = "clavicle_*, upperarm_*, lowerarm_*, hand_*", "thigh_*, calf_*, foot_*, ball_*", LOWERCASE_SIDE_LETTERS
UNREAL = parse_expected_map("pelvis, spine_01, spine_03, neck_01, head", *UNREAL_LIMBS)
DEF_LIMBS = (
    "DEF-shoulder.*, DEF-upper_arm.*, DEF-forearm.*, DEF-hand.*",
    "DEF-thigh.*, DEF-shin.*, DEF-foot.*, DEF-toe.*",
    SIDE_LETTERS,
)
DEF_EXPORT = parse_expected_map("DEF-hips, DEF-spine.001, DEF-spine.003, DEF-neck, DEF-head", *DEF_LIMBS)
RIGIFY = parse_expected_map("DEF-spine, DEF-spine.001, DEF-spine.003, DEF-spine.004, DEF-spine.006", *DEF_LIMBS)

# Path in the data directory, with the armature after a colon where the file has several.
SAMPLE_RIG_MAPS = {
    **{f"zoo/animated-drawings-{name}.bvh": DRAWINGS for name in ("dab", "jumping", "wave_hello", "zombie")},
    "zoo/biped_names_with_spaces.bvh": BIPED,
    "zoo/biped_rocketbox.fbx": BIPED,
    "zoo/cesium_man.gltf": {  # its nodes have no names; it faces +X, so its left is towards -Z
        role: ["-" if node is None else f"node_{node}"]
        for role, node in zip(
            ROLES, [2, 11, 12, 19, 20, None, 16, 17, 18, None, 13, 14, 15, 7, 8, 9, 10, 3, 4, 5, 6], strict=True
        )
    },
    "zoo/cmu_3dsmax.bvh": CMU,
    "zoo/cmu_asf_names.bvh": parse_expected_map(
        "hip, lowerback, thorax, lowerneck, head",
        "*clavicle, *humerus, *radius, *wrist|*hand",  # both start at the wrist
        "*femur, *tibia, *foot, *toes",
        LOWERCASE_SIDE_LETTERS,
    ),
    "zoo/daz.bvh": DAZ,
    "zoo/makehuman.bvh": parse_expected_map(
        "Hips, Spine1, Spine3, Neck, Head",
        "Clavicle_*, UpArm_*, LoArm_*, Hand_*",
        "UpLeg_*, LoLeg_*, Foot_*, Toe_*",
        SIDE_LETTERS,
    ),
    "zoo/maya_apose_o3de.fbx": O3DE,
    "zoo/odd_blender_export_dots.bvh": parse_expected_map(
        "pelvis, spine01, spine03, neck, head",
        "clavicle_*, upperarm_*, lowerarm_*, hand_*",
        "thigh_*, calf_*, foot_*, toes_*",
        SIDE_LETTERS,
    ),
    "zoo/odd_mixed_orders_zup.bvh": DRAWINGS,
    "zoo/ozz_walk.fbx": make_human_ik_map("Pelvis, Spine, Spine3, Neck, Head", toes="*FootThumb1", hand="*Hand|*hand"),
    "zoo/rigify_control_rig.blend:rig": RIGIFY,
    "zoo/rigify_control_rig.blend:metarig": parse_expected_map(
        "spine, spine.001, spine.003, spine.004, spine.006",
        "shoulder.*, upper_arm.*, forearm.*, hand.*",
        "thigh.*, shin.*, foot.*, toe.*",
        SIDE_LETTERS,
    ),
    "zoo/rigify_def.glb": DEF_EXPORT,
    "zoo/rokoko.bvh": make_human_ik_map("Hips, Spine, Spine2, Neck, Head"),
    "zoo/unreal_names_mesh2motion.glb": UNREAL,
    "zoo/xsens_style_crlf.bvh": make_joint_name_map("Hips, Chest, Chest4, Neck, Head"),
    "zoo/zup_metres.bvh": ACCAD,
    "train/keyframed/gdquest/mannequiny-0.3.0.glb": parse_expected_map(
        "pelvis, spine_01, spine_02, neck_01, head",
        "clavicle.*, upperarm.*, lowerarm.*, hand.*",
        "thigh.*, calf.*, foot.*, ball.*",
        LOWERCASE_SIDE_LETTERS,
    ),
    "train/keyframed/kaykit/Knight.glb": parse_expected_map(
        "hips, spine, chest, -, head",
        "-, upperarm.*, lowerarm.*, hand.*",
        "upperleg.*, lowerleg.*, foot.*, toes.*",
        LOWERCASE_SIDE_LETTERS,
    ),
    "train/keyframed/mesh2motion/human-addon-animations.glb": UNREAL,
    "train/keyframed/quaternius/AnimationLibrary_Godot_Standard.gltf": DEF_EXPORT,
    "train/keyframed/sketchbook/boxman.glb": parse_expected_map(
        "body_IK, body_lower, body_upper, -, head",
        "-, arm_upper.*, arm_lower.*, -",
        "leg_upper.*, leg_lower.*, -, -",
        SIDE_LETTERS,
    ),
}
MOCAP_RIG_MAPS = {
    "test/bandai/dataset-1_bow_active_001.bvh": parse_expected_map(
        "Hips, Spine, Chest, Neck, Head",
        "Shoulder_*, UpperArm_*, LowerArm_*, Hand_*",
        "UpperLeg_*, LowerLeg_*, Foot_*, Toes_*",
        SIDE_LETTERS,
    ),
    "test/hdm05/HDM_bd_depositFloorR_001_120.bvh": make_human_ik_map("Hips, LowerBack, Spine1, Neck, Head"),
    "test/kimodo/01_single_text_prompt.bvh": parse_expected_map(
        "Hips, Spine1, Chest, Neck1, Head",
        "*Shoulder, *Arm, *ForeArm, *Hand",
        "*Leg, *Shin, *Foot, *ToeBase",
        SIDE_WORDS,
    ),
    "test/lafan1/ground1_subject4.bvh": make_human_ik_map("Hips, Spine, Spine2, Neck, Head", toes="*Toe"),
    "train/accad/Female1_A01_Stand.bvh": ACCAD,
    "train/accad/Male2_B24_WalkToCrouch.bvh": make_human_ik_map("Hips, Spine, Spine1, Neck, Head"),
    "train/cmu-daz/01_01.bvh": DAZ,
    "train/cmu/131_01.bvh": CMU,
    "train/o3de/Acceleration1.bvh": O3DE,
}
CREATURE_RIG_MAPS = dict.fromkeys(
    [
        "zoo/creature_fox.glb",
        "zoo/creature_spider.glb",
        "zoo/odd_rotation_before_position.bvh",
        "train/dog/dog_back_001.bvh",
    ]
)
