"""The bone names, hierarchies and expected maps of widely used rigs. See `rig_builder` for the notation."""

from testkit.rig_builder import RigConvention, describe_chain, describe_fingers
from testkit.rig_expected_maps import (
    DEF_LIMBS,
    LOWERCASE_SIDE_LETTERS,
    SIDE_LETTERS,
    SIDE_WORDS,
    UNREAL_LIMBS,
    SideLabels,
)


def make_mixamo_rig(prefix: str = "", extra: str = "") -> RigConvention:
    bones = """
        #Hips@hips > #Spine@waist > #Spine1@ribs > #Spine2@chest > #Neck@neck > #Head@head > #HeadTop_End@top
        #Spine2 > #*Shoulder@clavicle > #*Arm@arm > #*ForeArm@elbow > #*Hand@wrist
        #Hips > #*UpLeg@hip > #*Leg@knee > #*Foot@ankle > #*ToeBase@ball > #*Toe_End@tip
    """ + describe_fingers("#*Hand", "#*Hand{}{}", joints=(1, 2, 3, 4))
    lists = (
        "#Hips, #Spine, #Spine2, #Neck, #Head",
        "#*Shoulder, #*Arm, #*ForeArm, #*Hand",
        "#*UpLeg, #*Leg, #*Foot, #*ToeBase",
    )
    bones, trunk, arm, leg = (text.replace("#", prefix) for text in (bones + extra, *lists))
    return RigConvention(bones, trunk, arm, leg, SIDE_WORDS)


_UNREAL_REST = """
    pelvis > thigh_*@hip > calf_*@knee > foot_*@ankle > ball_*@ball
    upperarm_* > upperarm_twist_01_*@arm~elbow
    lowerarm_* > lowerarm_twist_01_*@elbow~wrist
    thigh_* > thigh_twist_01_*@hip~knee
    calf_* > calf_twist_01_*@knee~ankle
    root > ik_foot_root@floor > ik_foot_*@ankle
    root > ik_hand_root@floor > ik_hand_gun@wrist > ik_hand_*@wrist
""" + describe_fingers("hand_*", "{}_0{}_*", ("thumb", "index", "middle", "ring", "pinky"))
_RIGIFY_SPINE = """
    root@floor > DEF-spine@hips > DEF-spine.001@waist > DEF-spine.002@ribs > DEF-spine.003@chest
    DEF-spine.003 > DEF-spine.004@neck > DEF-spine.005@neck~head > DEF-spine.006@head
"""
_RIGIFY_LIMBS = """
    {0} > DEF-pelvis.*@hips
    {0} > DEF-thigh.*@hip > DEF-thigh.*.001@hip~knee > DEF-shin.*@knee > DEF-shin.*.001@knee~ankle
    DEF-shin.*.001 > DEF-foot.*@ankle > DEF-toe.*@ball
    {1} > DEF-shoulder.*@clavicle
    {1} > DEF-breast.*@chest+11,0,6
    {2} > DEF-upper_arm.*@arm > DEF-upper_arm.*.001@arm~elbow > DEF-forearm.*@elbow > DEF-forearm.*.001@elbow~wrist
    DEF-forearm.*.001 > DEF-hand.*@wrist
""" + describe_fingers("DEF-hand.*", "DEF-{}.0{}.*", ("thumb", "f_index", "f_middle", "f_ring", "f_pinky"))
_RIGIFY_TRUNK = "DEF-spine, DEF-spine.001, DEF-spine.003, DEF-spine.004, DEF-spine.006"
_MMD = """
    全ての親@floor > センター@floor+0,65,0 > グルーブ@floor+0,67,0 > 腰@hips+0,0,-2 > 下半身@waist
    腰 > 上半身@waist > 上半身2@ribs > 首@neck > 頭@head > 両目@top
    頭 > {目}@eye
    上半身2 > {肩P}@clavicle > {肩}@clavicle > {肩C}@arm > {腕}@arm > {腕捩}@arm~elbow > {ひじ}@elbow
    {ひじ} > {手捩}@elbow~wrist > {手首}@wrist > {ダミー}@knuckle+-2,-2,0
    {腕} > {腕捩1}@arm+7,0,0
    下半身 > 腰キャンセル*@hip > {足}@hip > {ひざ}@knee > {足首}@ankle > {つま先}@tip
    腰キャンセル* > {足D}@hip > {ひざD}@knee > {足首D}@ankle > {足先EX}@ball
    全ての親 > {足IK親}@ankle+0,-9,0 > {足\uff29\uff2b}@ankle > {つま先\uff29\uff2b}@tip
""" + describe_fingers("{手首}", "{{{}{}}}", ("親指", "人指", "中指", "薬指", "小指"))


def make_mmd_rig(before: str, after: str, sides: SideLabels) -> RigConvention:
    lists = (
        "下半身, 上半身, 上半身2, 首, 頭",
        "{肩}, {腕}, {ひじ}, {手首}",
        "{足}|{足D}, {ひざ}|{ひざD}, {足首}|{足首D}, {足先EX}",
    )
    bones, trunk, arm, leg = (text.replace("{", before).replace("}", after) for text in (_MMD, *lists))
    return RigConvention(bones, trunk, arm, leg, sides)


COMMON_CONVENTIONS = {
    "Mixamo": make_mixamo_rig("mixamorig:"),
    "Mixamo, prefix without a colon": make_mixamo_rig("mixamorig7"),
    "Mixamo, a prefix that names a part": make_mixamo_rig("Head_Hunter_"),
    "HumanIK": make_mixamo_rig("Character1_")._replace(
        bones="""
        Character1_Reference@floor > Character1_Hips@hips > Character1_Spine@waist > Character1_Spine1@ribs
        Character1_Spine1 > Character1_Spine2@chest > Character1_Neck@neck > Character1_Neck1@neck~head
        Character1_Neck1 > Character1_Head@head
        Character1_Spine2 > Character1_*Shoulder@clavicle > Character1_*Arm@arm > Character1_*ArmRoll@arm~elbow
        Character1_*ArmRoll > Character1_*ForeArm@elbow > Character1_*ForeArmRoll@elbow~wrist > Character1_*Hand@wrist
        Character1_Hips > Character1_*UpLeg@hip > Character1_*UpLegRoll@hip~knee > Character1_*Leg@knee
        Character1_*Leg > Character1_*LegRoll@knee~ankle > Character1_*Foot@ankle > Character1_*ToeBase@ball
        """
        + describe_fingers("Character1_*Hand", "Character1_*Hand{}{}")
    ),
    "Unreal 4": RigConvention(
        """
        root@floor > pelvis@hips > spine_01@waist > spine_02@ribs > spine_03@chest > neck_01@neck > head@head
        spine_03 > clavicle_*@clavicle > upperarm_*@arm > lowerarm_*@elbow > hand_*@wrist
        """
        + _UNREAL_REST,
        "pelvis, spine_01, spine_03, neck_01, head",
        *UNREAL_LIMBS,
    ),
    "Unreal 5": RigConvention(
        """
        root@floor > pelvis@hips > spine_01@hips~waist > spine_02@waist > spine_03@ribs > spine_04@ribs~chest
        spine_04 > spine_05@chest~neck > neck_01@neck > neck_02@neck~head > head@head
        spine_05 > clavicle_*@clavicle > upperarm_*@arm > lowerarm_*@elbow > hand_*@wrist > wrist_inner_*@wrist+0,-2,0
        clavicle_* > clavicle_scap_*@clavicle+7,-2,-7
        upperarm_* > upperarm_correctiveRoot_*@arm > upperarm_fwd_*@arm+3,0,6
        root > center_of_mass@floor
        """
        + _UNREAL_REST
        + """
        calf_* > calf_correctiveRoot_*@knee > calf_knee_*@knee+0,0,5
        foot_* > ankle_fwd_*@ankle+0,2,5
        """,
        "pelvis, spine_01, spine_05, neck_01, head",
        *UNREAL_LIMBS,
    ),
    "Rigify, DEF bones in one tree": RigConvention(
        _RIGIFY_SPINE + _RIGIFY_LIMBS.format("DEF-spine", "DEF-spine.003", "DEF-shoulder.*"), _RIGIFY_TRUNK, *DEF_LIMBS
    ),
    "Rigify, DEF limbs on the root": RigConvention(
        _RIGIFY_SPINE + _RIGIFY_LIMBS.format("root", "root", "root"), _RIGIFY_TRUNK, *DEF_LIMBS
    ),
    "Auto-Rig Pro export": RigConvention(
        """
        c_traj@floor > root.x@hips > spine_01.x@waist > spine_02.x@ribs > spine_03.x@chest > neck.x@neck > head.x@head
        spine_03.x > shoulder.*@clavicle > arm_stretch.*@arm > forearm_stretch.*@elbow > hand.*@wrist
        arm_stretch.* > c_arm_twist_offset.*@arm
        forearm_stretch.* > forearm_twist.*@elbow~wrist
        root.x > thigh_stretch.*@hip > leg_stretch.*@knee > foot.*@ankle > toes_01.*@ball
        thigh_stretch.* > thigh_twist.*@hip
        leg_stretch.* > leg_twist.*@knee~ankle
        """
        + describe_fingers("hand.*", "c_{}{}.*", ("thumb", "index", "middle", "ring", "pinky")),
        "root.x, spine_01.x, spine_03.x, neck.x, head.x",
        "shoulder.*, arm_stretch.*, forearm_stretch.*, hand.*",
        "thigh_stretch.*, leg_stretch.*, foot.*, toes_01.*",
        LOWERCASE_SIDE_LETTERS,
    ),
    "Auto-Rig Pro control rig": RigConvention(
        """
        c_pos@floor! > c_traj@floor! > c_root_master.x@hips! > c_root.x@hips! > root.x@hips
        c_root_master.x > c_spine_01.x@waist! > c_spine_02.x@chest! > c_neck.x@neck! > c_head.x@head! > head.x@head
        c_spine_01.x > spine_01.x@waist
        c_spine_02.x > spine_02.x@chest
        c_neck.x > neck.x@neck
        c_spine_02.x > c_shoulder.*@clavicle! > shoulder.*@clavicle
        c_shoulder.* > c_arm_fk.*@arm! > c_forearm_fk.*@elbow! > c_hand_fk.*@wrist!
        c_shoulder.* > arm_ik.*@arm! > forearm_ik.*@elbow!
        c_shoulder.* > arm.*@arm! > forearm.*@elbow! > hand.*@wrist
        c_shoulder.* > arm_twist.*@arm! > c_arm_twist_offset.*@arm
        c_traj > arm_stretch.*@arm~elbow
        c_traj > forearm_stretch.*@elbow > forearm_twist.*@elbow~wrist
        c_root.x > c_thigh_b.*@hip+0,5,0! > c_thigh_fk.*@hip! > c_leg_fk.*@knee! > c_foot_fk.*@ankle!
        c_thigh_b.* > thigh.*@hip! > leg.*@knee! > foot.*@ankle > toes_01.*@ball
        c_thigh_b.* > thigh_twist.*@hip
        c_traj > thigh_stretch.*@hip~knee
        c_traj > leg_stretch.*@knee > leg_twist.*@knee~ankle
        c_foot_ik.*@ankle! > c_toes_ik.*@ball!
        c_hand_ik.*@wrist!
        root_ref.x@hips! > thigh_ref.*@hip! > leg_ref.*@knee! > foot_ref.*@ankle! > toes_ref.*@ball!
        """,
        "root.x, spine_01.x, spine_02.x, neck.x, head.x",
        "shoulder.*, arm.*, forearm.*|forearm_stretch.*, hand.*",
        "thigh.*, leg.*|leg_stretch.*, foot.*, toes_01.*",
        LOWERCASE_SIDE_LETTERS,
    ),
    "VRM": RigConvention(
        """
        hips@hips > spine@waist > chest@ribs > upperChest@chest > neck@neck > head@head > *Eye@eye
        upperChest > *Shoulder@clavicle > *UpperArm@arm > *LowerArm@elbow > *Hand@wrist
        hips > *UpperLeg@hip > *LowerLeg@knee > *Foot@ankle > *Toes@ball
        """
        + describe_fingers(
            "*Hand", "*{}{}", ("Thumb", "Index", "Middle", "Little"), ("Proximal", "Intermediate", "Distal")
        ),
        "hips, spine, upperChest, neck, head",
        "*Shoulder, *UpperArm, *LowerArm, *Hand",
        "*UpperLeg, *LowerLeg, *Foot, *Toes",
        ("left", "right"),
    ),
    "VRoid": RigConvention(
        """
        Root@floor > J_Bip_C_Hips@hips > J_Bip_C_Spine@waist > J_Bip_C_Chest@ribs > J_Bip_C_UpperChest@chest
        J_Bip_C_UpperChest > J_Bip_C_Neck@neck > J_Bip_C_Head@head > J_Adj_*_FaceEye@eye
        J_Bip_C_UpperChest > J_Sec_*_Bust1@chest+6,0,7 > J_Sec_*_Bust2@chest+7,0,11
        J_Bip_C_UpperChest > J_Bip_*_Shoulder@clavicle > J_Bip_*_UpperArm@arm > J_Bip_*_LowerArm@elbow
        J_Bip_*_LowerArm > J_Bip_*_Hand@wrist
        J_Bip_C_Hips > J_Bip_*_UpperLeg@hip > J_Bip_*_LowerLeg@knee > J_Bip_*_Foot@ankle > J_Bip_*_ToeBase@ball
        """
        + describe_fingers("J_Bip_*_Hand", "J_Bip_*_{}{}", ("Thumb", "Index", "Middle", "Ring", "Little"))
        + describe_chain("J_Bip_*_UpperLeg", "J_Sec_*_SkirtSide", ("hip", (7, 0, 0)), (3, -14, 0), 3)
        + describe_chain("J_Bip_C_Head", "J_Sec_Hair*_", ("head", (9, 14, -5)), (1, -13, -1), 6),
        "J_Bip_C_Hips, J_Bip_C_Spine, J_Bip_C_UpperChest, J_Bip_C_Neck, J_Bip_C_Head",
        "J_Bip_*_Shoulder, J_Bip_*_UpperArm, J_Bip_*_LowerArm, J_Bip_*_Hand",
        "J_Bip_*_UpperLeg, J_Bip_*_LowerLeg, J_Bip_*_Foot, J_Bip_*_ToeBase",
        SIDE_LETTERS,
    ),
    "MMD": make_mmd_rig("*", "", ("左", "右")),
    "MMD, as Blender imports it": make_mmd_rig("", ".*", SIDE_LETTERS),
    "Daz Genesis 8": RigConvention(
        """
        hip@hips+0,4,0 > pelvis@hips+0,6,0 > *ThighBend@hip > *ThighTwist@hip~knee > *Shin@knee > *Foot@ankle
        *Foot > *Metatarsals@ankle+0,-1,1
        *Foot > *Toe@ball > *BigToe@ball+-2,0,2 > *BigToe_2@ball+-2,0,5
        hip > abdomenLower@waist > abdomenUpper@waist~ribs > chestLower@ribs > chestUpper@chest > neckLower@neck
        neckLower > neckUpper@neck~head > head@head > *Eye@eye
        head > lowerJaw@jaw
        chestLower > *Pectoral@chest+4,-2,3
        chestUpper > *Collar@clavicle > *ShldrBend@arm > *ShldrTwist@arm~elbow > *ForearmBend@elbow
        *ForearmBend > *ForearmTwist@elbow~wrist > *Hand@wrist
        """
        + describe_fingers("*Hand", "*{}{}", ("Thumb", "Index", "Mid", "Ring", "Pinky")),
        "pelvis, abdomenLower, chestUpper, neckLower, head",
        "*Collar, *ShldrBend, *ForearmBend, *Hand",
        "*ThighBend, *Shin, *Foot, *Toe",
        LOWERCASE_SIDE_LETTERS,
    ),
    "Daz Genesis 9": RigConvention(
        """
        hip@hips > pelvis@hips+0,2,0 > *_thigh@hip > *_shin@knee > *_foot@ankle > *_toes@ball
        *_thigh > *_thightwist1@hip~knee
        hip > spine1@waist > spine2@waist~ribs > spine3@ribs > spine4@chest > neck1@neck > neck2@neck~head > head@head
        spine4 > *_shoulder@clavicle > *_upperarm@arm > *_forearm@elbow > *_hand@wrist
        *_forearm > *_forearmtwist1@elbow~wrist
        """,
        "pelvis, spine1, spine4, neck1, head",
        "*_shoulder, *_upperarm, *_forearm, *_hand",
        "*_thigh, *_shin, *_foot, *_toes",
        LOWERCASE_SIDE_LETTERS,
    ),
    "Poser": RigConvention(
        """
        BODY@floor > hip@hips > abdomen@waist > chest@ribs > neck@neck > head@head
        chest > *Collar@clavicle > *Shldr@arm > *ForeArm@elbow > *Hand@wrist
        hip > *Buttock@hip+0,4,-1 > *Thigh@hip > *Shin@knee > *Foot@ankle > *Toe@ball
        """,
        "hip, abdomen, chest, neck, head",
        "*Collar, *Shldr, *ForeArm, *Hand",
        "*Thigh, *Shin, *Foot, *Toe",
        LOWERCASE_SIDE_LETTERS,
    ),
    "Biped": RigConvention(
        """
        Bip001@hips+0,-5,0 > Bip001 Pelvis@hips+0,-5,0 > Bip001 Spine@waist > Bip001 Spine1@chest > Bip001 Neck@neck
        Bip001 > Bip001 Footsteps@floor
        Bip001 Neck > Bip001 Head@head > Bip001 HeadNub@top
        Bip001 Neck > Bip001 * Clavicle@clavicle > Bip001 * UpperArm@arm > Bip001 * Forearm@elbow > Bip001 * Hand@wrist
        Bip001 * UpperArm > Bip001 * ForeTwist@elbow > Bip001 * ForeTwist1@elbow~wrist
        Bip001 Spine > Bip001 * Thigh@hip > Bip001 * Calf@knee > Bip001 * Foot@ankle > Bip001 * Toe0@ball
        Bip001 * Toe0 > Bip001 * Toe0Nub@tip
        """
        + describe_fingers("Bip001 * Hand", "Bip001 * Finger{}{}", "01234", ("", 1, 2)),
        "Bip001 Pelvis, Bip001 Spine, Bip001 Spine1, Bip001 Neck, Bip001 Head",
        "Bip001 * Clavicle, Bip001 * UpperArm, Bip001 * Forearm, Bip001 * Hand",
        "Bip001 * Thigh, Bip001 * Calf, Bip001 * Foot, Bip001 * Toe0",
        SIDE_LETTERS,
    ),
    "Character Creator": RigConvention(
        """
        #BoneRoot@floor > #Hip@hips > #Pelvis@hips > #*_Thigh@hip > #*_Calf@knee > #*_Foot@ankle
        #*_Foot > #*_ToeBaseShareBone@ball
        #*_Foot > #*_ToeBase@ball > #*_BigToe1@ball+-2,0,3
        #*_Calf > #*_KneeShareBone@knee
        #*_Calf > #*_CalfTwist01@knee > #*_CalfTwist02@knee~ankle
        #*_Thigh > #*_ThighTwist01@hip > #*_ThighTwist02@hip~knee
        #Hip > #Waist@waist > #Spine01@waist~ribs > #Spine02@ribs~chest > #NeckTwist01@neck > #NeckTwist02@neck~head
        #NeckTwist02 > #Head@head > #FacialBone@head > #*_Eye@eye
        #FacialBone > #JawRoot@jaw
        #Spine02 > #*_Clavicle@clavicle > #*_Upperarm@arm > #*_Forearm@elbow > #*_Hand@wrist
        #*_Forearm > #*_ElbowShareBone@elbow
        #*_Forearm > #*_ForearmTwist01@elbow > #*_ForearmTwist02@elbow~wrist
        #*_Upperarm > #*_UpperarmTwist01@arm > #*_UpperarmTwist02@arm~elbow
        """.replace("#", "CC_Base_")
        + describe_fingers("CC_Base_*_Hand", "CC_Base_*_{}{}", ("Thumb", "Index", "Mid", "Ring", "Pinky")),
        "CC_Base_Pelvis, CC_Base_Waist, CC_Base_Spine02, CC_Base_NeckTwist01, CC_Base_Head",
        "CC_Base_*_Clavicle, CC_Base_*_Upperarm, CC_Base_*_Forearm, CC_Base_*_Hand",
        "CC_Base_*_Thigh, CC_Base_*_Calf, CC_Base_*_Foot, CC_Base_*_ToeBase",
        SIDE_LETTERS,
    ),
    "SMPL": RigConvention(
        """
        m_avg_root@floor > m_avg_Pelvis@hips+0,4,0 > m_avg_Spine1@waist > m_avg_Spine2@ribs > m_avg_Spine3@chest
        m_avg_Spine3 > m_avg_Neck@neck > m_avg_Head@head
        m_avg_Spine3 > m_avg_*_Collar@clavicle+4,0,0 > m_avg_*_Shoulder@arm > m_avg_*_Elbow@elbow
        m_avg_*_Elbow > m_avg_*_Wrist@wrist > m_avg_*_Hand@knuckle
        m_avg_Pelvis > m_avg_*_Hip@hip > m_avg_*_Knee@knee > m_avg_*_Ankle@ankle > m_avg_*_Foot@ball
        """,
        "m_avg_Pelvis, m_avg_Spine1, m_avg_Spine3, m_avg_Neck, m_avg_Head",
        "m_avg_*_Collar, m_avg_*_Shoulder, m_avg_*_Elbow, m_avg_*_Wrist",
        "m_avg_*_Hip, m_avg_*_Knee, m_avg_*_Ankle, m_avg_*_Foot",
        SIDE_LETTERS,
    ),
    "Xsens": RigConvention(
        """
        Pelvis@hips+0,-5,0 > L5@waist > L3@waist~ribs > T12@ribs > T8@chest > Neck@neck > Head@head
        T8 > *Shoulder@clavicle > *UpperArm@arm > *ForeArm@elbow > *Hand@wrist
        Pelvis > *UpperLeg@hip > *LowerLeg@knee > *Foot@ankle > *Toe@ball
        """,
        "Pelvis, L5, T8, Neck, Head",
        "*Shoulder, *UpperArm, *ForeArm, *Hand",
        "*UpperLeg, *LowerLeg, *Foot, *Toe",
        SIDE_WORDS,
    ),
    "Rokoko Newton": RigConvention(
        """
        Root@floor > Hips@hips > Spine1@waist > Spine2@waist~ribs > Spine3@ribs > Spine4@chest > Neck@neck > Head@head
        Spine4 > *Shoulder@clavicle > *Arm@arm > *ForeArm@elbow > *Hand@wrist
        Hips > *Thigh@hip > *Shin@knee > *Foot@ankle > *Toe@ball > *ToeTip@tip
        Head > HeadTip@top
        """
        + describe_fingers("*Hand", "*Finger{}{}", "12345", ("Metacarpal", "Proximal", "Distal")),
        "Hips, Spine1, Spine4, Neck, Head",
        "*Shoulder, *Arm, *ForeArm, *Hand",
        "*Thigh, *Shin, *Foot, *Toe",
        SIDE_WORDS,
    ),
    "Perception Neuron": RigConvention(
        """
        Hips@hips > Spine@waist > Spine1@waist~ribs > Spine2@ribs > Spine3@chest > Neck@neck > Head@head
        Spine3 > *Shoulder@clavicle > *Arm@arm > *ForeArm@elbow > *Hand@wrist > *InHandIndex@wrist+3,0,2
        *InHandIndex > *HandIndex1@knuckle > *HandIndex2@knuckle+4,0,0
        *Hand > *HandThumb1@wrist+3,0,3
        Hips > *UpLeg@hip > *Leg@knee > *Foot@ankle
        """,
        "Hips, Spine, Spine3, Neck, Head",
        "*Shoulder, *Arm, *ForeArm, *Hand",
        "*UpLeg, *Leg, *Foot, -",
        SIDE_WORDS,
    ),
    "Kinect 1": RigConvention(
        """
        HipCenter@hips > Spine@waist > ShoulderCenter@neck > Head@head~top
        ShoulderCenter > Shoulder*@arm > Elbow*@elbow > Wrist*@wrist > Hand*@knuckle
        HipCenter > Hip*@hip > Knee*@knee > Ankle*@ankle > Foot*@ball
        """,
        "HipCenter, Spine|-, ShoulderCenter|Spine, -|ShoulderCenter, Head",
        "-, Shoulder*, Elbow*, Wrist*",
        "Hip*, Knee*, Ankle*, Foot*",
        SIDE_WORDS,
    ),
    "Kinect 2": RigConvention(
        """
        SpineBase@hips+0,-5,0 > SpineMid@ribs > SpineShoulder@neck+0,-3,0 > Neck@neck~head > Head@head~top
        SpineShoulder > Shoulder*@arm > Elbow*@elbow > Wrist*@wrist > Hand*@knuckle > HandTip*@knuckle+8,0,0
        Hand* > Thumb*@knuckle+0,0,5
        SpineBase > Hip*@hip > Knee*@knee > Ankle*@ankle > Foot*@ball
        """,
        "SpineBase, SpineMid, SpineShoulder, Neck, Head",
        "-, Shoulder*, Elbow*, Wrist*",
        "Hip*, Knee*, Ankle*, Foot*",
        SIDE_WORDS,
    ),
    "OptiTrack": RigConvention(
        """
        Anna_Hip@hips > Anna_Ab@waist > Anna_Chest@ribs~chest > Anna_Neck@neck > Anna_Head@head
        Anna_Chest > Anna_*Shoulder@clavicle > Anna_*UArm@arm > Anna_*FArm@elbow > Anna_*Hand@wrist
        Anna_Hip > Anna_*Thigh@hip > Anna_*Shin@knee > Anna_*Foot@ankle > Anna_*Toe@ball
        """,
        "Anna_Hip, Anna_Ab, Anna_Chest, Anna_Neck, Anna_Head",
        "Anna_*Shoulder, Anna_*UArm, Anna_*FArm, Anna_*Hand",
        "Anna_*Thigh, Anna_*Shin, Anna_*Foot, Anna_*Toe",
        SIDE_LETTERS,
    ),
    "IK feet on the root": RigConvention(
        """
        Bone@floor > Body@hips > Hips@hips+0,2,0 > Abdomen@waist > Torso@chest > Neck@neck > Head@head
        Torso > Shoulder.*@clavicle > UpperArm.*@arm > LowerArm.*@elbow > Palm.*@wrist > Fingers.*@knuckle
        Body > UpperLeg.*@hip > LowerLeg.*@knee
        Bone > Foot.*@ankle
        Bone > PoleTarget.*@knee+0,0,50
        """,
        "Body, Hips|Abdomen, Torso, Neck, Head",
        "Shoulder.*, UpperArm.*, LowerArm.*, Palm.*",
        "UpperLeg.*, LowerLeg.*, Foot.*, -",
        SIDE_LETTERS,
    ),
    "Upper body": RigConvention(
        """
        Hips@hips > Spine@waist > Chest@chest > Neck@neck > Head@head > *Eye@eye
        Chest > *Shoulder@clavicle > *Arm@arm > *ForeArm@elbow > *Hand@wrist
        """
        + describe_fingers("*Hand", "*Hand{}{}")
        + describe_chain("Head", "*Hair", ("head", (8, 12, -4)), (1, -9, 0), 3),
        "Hips, Spine, Chest, Neck, Head",
        "*Shoulder, *Arm, *ForeArm, *Hand",
        "-, -, -, -",
        SIDE_WORDS,
    ),
    "Tail, wings, cape and skirt": make_mixamo_rig(
        extra=describe_chain("Hips", "Tail", ("hips", (0, -3, -10)), (0, -6, -14), 7)
        + describe_chain("Spine2", "*Wing", ("chest", (6, 6, -10)), (30, 8, -8), 4)
        + describe_chain("Spine2", "*Cape", ("chest", (13, 12, -11)), (1, -24, -3), 6)
        + describe_chain("Hips", "*SkirtA", ("hips", (8, 0, 11)), (3, -25, 4), 4)
        + describe_chain("Hips", "*SkirtB", ("hips", (16, 0, 0)), (5, -25, 0), 4)
    ),
}
