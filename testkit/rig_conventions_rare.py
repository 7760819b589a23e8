"""Rigs of rarer tools, of research, and in other languages. See rig_builder for the notation."""

from testkit.rig_builder import describe_fingers, make_simple_convention, parse_convention
from testkit.rig_expected_maps import LOWERCASE_SIDE_LETTERS, SIDE_LETTERS, SIDE_WORDS

RARE_CONVENTIONS = {
    "Advanced Skeleton": parse_convention(
        """
        Root_M@hips=hips > RootPart1_M@hips~waist=spine > Spine1_M@waist=spine > Spine1Part1_M@ribs
        Spine1Part1_M > Chest_M@chest=chest > Neck_M@neck=neck > NeckPart1_M@neck~head > Head_M@head=head
        Head_M > HeadEnd_M@top
        Chest_M > Scapula_*@clavicle=shoulder > Shoulder_*@arm=upper_arm > ShoulderPart1_*@arm~elbow.33
        ShoulderPart1_* > ShoulderPart2_*@arm~elbow.67 > Elbow_*@elbow=lower_arm
        Elbow_* > ElbowPart1_*@elbow~wrist.33
        ElbowPart1_* > ElbowPart2_*@elbow~wrist.67 > Wrist_*@wrist=hand
        Root_M > Hip_*@hip=upper_leg > HipPart1_*@hip~knee.33 > HipPart2_*@hip~knee.67 > Knee_*@knee=lower_leg
        Knee_* > Ankle_*@ankle=foot > Toes_*@ball=toes > ToesEnd_*@tip
        """
        + describe_fingers("Wrist_*", "{}Finger{}_*"),
        SIDE_LETTERS,
    ),
    "MakeHuman default": parse_convention(
        """
        root@hips=hips > spine05@hips+0,2,0=spine > spine04@waist > spine03@waist~ribs > spine02@ribs
        spine02 > spine01@chest=chest > neck01@neck=neck > neck02@neck+0,4,0 > neck03@neck+0,7,1 > head@head=head
        head > jaw@jaw
        head > eye.*@eye
        spine01 > clavicle.*@clavicle=shoulder > shoulder01.*@clavicle~arm > upperarm01.*@arm=upper_arm
        upperarm01.* > upperarm02.*@arm+8,0,0 > lowerarm01.*@elbow=lower_arm > lowerarm02.*@elbow~wrist
        lowerarm02.* > wrist.*@wrist=hand
        root > pelvis.*@hips > upperleg01.*@hip=upper_leg > upperleg02.*@hip+0,-9,0 > lowerleg01.*@knee=lower_leg
        lowerleg01.* > lowerleg02.*@knee~ankle > foot.*@ankle=foot > toe1-1.*@ball+-2,0,0=toes > toe1-2.*@ball+-2,0,3
        foot.* > toe3-1.*@ball=toes > toe3-2.*@ball+0,0,3
        """
        + describe_fingers("wrist.*", "finger{}-{}.*", "12345"),
        SIDE_LETTERS,
    ),
    "OpenSim": parse_convention(
        """
        ground@floor > pelvis@hips=hips > torso@waist=chest > humerus_*@arm=upper_arm > ulna_*@elbow=lower_arm
        ulna_* > radius_*@elbow+1,0,2=lower_arm > hand_*@wrist=hand
        pelvis > femur_*@hip=upper_leg > tibia_*@knee=lower_leg > talus_*@ankle=foot > calcn_*@ankle+0,-4,-5
        calcn_* > toes_*@ball=toes
        femur_* > patella_*@knee+0,0,4
        """,
        LOWERCASE_SIDE_LETTERS,
    ),
    "DeepMimic": parse_convention(
        """
        root@hips=hips > chest@ribs=chest > neck@neck=head
        chest > *_shoulder@arm=upper_arm > *_elbow@elbow=lower_arm > *_wrist@wrist=hand
        root > *_hip@hip=upper_leg > *_knee@knee=lower_leg > *_ankle@ankle=foot
        """,
        ("left", "right"),
    )._replace(trunk="root, -, chest, neck|-, neck|-"),
    "Meta Movement": parse_convention(
        """
        Root@floor > Hips@hips=hips > SpineLower@waist=spine > SpineMiddle@waist~ribs > SpineUpper@ribs
        SpineUpper > Chest@chest=chest > Neck@neck=neck > Head@head=head
        Chest > *Shoulder@clavicle=shoulder > *Scapula@arm+-2,0,-1 > *ArmUpper@arm=upper_arm > *ArmLower@elbow=lower_arm
        *ArmLower > *HandWristTwist@wrist
        *ArmLower > *HandWrist@wrist=hand > *HandPalm@wrist~knuckle
        Hips > *UpperLeg@hip=upper_leg > *LowerLeg@knee=lower_leg > *FootAnkleTwist@ankle
        *LowerLeg > *FootAnkle@ankle=foot > *FootSubtalar@ankle+0,-3,0 > *FootTransverse@ankle~ball
        *FootTransverse > *FootBall@ball=toes
        """
        + describe_fingers("*HandWrist", "*Hand{}{}", joints=("Metacarpal", "Proximal", "Distal")),
        SIDE_WORDS,
    ),
    "mocopi": parse_convention(
        """
        root@hips=hips > torso_1@hips~waist=spine > torso_2@waist > torso_3@waist~ribs > torso_4@ribs
        torso_4 > torso_5@ribs~chest > torso_6@chest > torso_7@chest~neck=chest > neck_1@neck=neck > neck_2@neck~head
        neck_2 > head@head=head
        torso_7 > *_shoulder@clavicle=shoulder > *_up_arm@arm=upper_arm > *_low_arm@elbow=lower_arm > *_hand@wrist=hand
        root > *_up_leg@hip=upper_leg > *_low_leg@knee=lower_leg > *_foot@ankle=foot > *_toes@ball=toes
        """,
        LOWERCASE_SIDE_LETTERS,
    ),
    "3ds Max CAT": make_simple_convention(
        "#Hub001, #Spine1, #Spine2, #Hub002, #Spine, #Hub003",
        "#*ArmCollarbone, #*Arm1, #*Arm2, #*ArmPalm",
        "#*Leg1, #*Leg2, #*LegAnkle, #*LegDigit11",
        SIDE_LETTERS,
        "#*LegPlatform@ankle+0,-9,4" + describe_fingers("#*ArmPalm", "#*ArmDigit{}{}", "12345"),
        "CATRig",
    ),
    "Azure Kinect": make_simple_convention(
        "PELVIS, SPINE_NAVEL, SPINE_CHEST, NECK, HEAD",
        "CLAVICLE_*, SHOULDER_*, ELBOW_*, WRIST_*",
        "HIP_*, KNEE_*, ANKLE_*, FOOT_*",
        ("LEFT", "RIGHT"),
        "WRIST_* > HAND_*@knuckle > HANDTIP_*@knuckle+9,0,0\nWRIST_* > THUMB_*@knuckle+0,0,5\n"
        "HEAD > NOSE@jaw+0,4,8\nHEAD > EYE_*@eye",
    ),
    "H-Anim": make_simple_convention(
        "humanoid_root, vl5, vt12, vt6, vc7, skullbase",
        "*_sternoclavicular, *_shoulder, *_elbow, *_radiocarpal",
        "*_hip, *_knee, *_talocrural, *_metatarsophalangeal_2",
        LOWERCASE_SIDE_LETTERS,
    ),
    "Spanish": make_simple_convention(
        "cadera, columna, pecho, cuello, cabeza",
        "hombro.*, brazo.*, antebrazo.*, mano.*",
        "muslo.*, pierna.*, pie.*, dedos.*",
        ("izq", "der"),
    ),
    "German": make_simple_convention(
        "Becken, Bauch, Brust, Hals, Kopf",
        "Schulter_*, Oberarm_*, Unterarm_*, Hand_*",
        "Oberschenkel_*, Unterschenkel_*, Fuß_*, Zehen_*",
        SIDE_LETTERS,
    ),
    "Blender's default names": make_simple_convention(
        "Bone, Bone.001, Bone.002, Bone.003, Bone.004",
        "Bone_*.001, Bone_*.002, Bone_*.003, Bone_*.004",
        "Bone_*.005, Bone_*.006, Bone_*.007, -",
        SIDE_LETTERS,
    ),
    "Sketchfab's numbered names": make_simple_convention(
        "Hips_01, Spine_02, Spine1_03, Neck_04, Head_05",
        "*Shoulder_08, *Arm_09, *ForeArm_010, *Hand_011",
        "*UpLeg_055, *Leg_056, *Foot_057, *ToeBase_058",
        SIDE_WORDS,
        "Head_05 > HeadTop_End_06@top > HeadTop_End_end_065@top+0,20,0",
    ),
    "mGear": parse_convention(
        """
        global_C0_0@floor > spine_C0_0@hips=hips > spine_C0_1@waist=spine > spine_C0_2@ribs > spine_C0_3@chest=chest
        spine_C0_3 > neck_C0_0@neck=neck > neck_C0_1@neck~head > neck_C0_head@head=head > eye_*0_eye@eye
        spine_C0_3 > shoulder_*0_shoulder@clavicle=shoulder > arm_*0_0@arm=upper_arm > arm_*0_1@arm~elbow.33
        arm_*0_1 > arm_*0_2@arm~elbow.67 > arm_*0_3@elbow=lower_arm
        arm_*0_3 > arm_*0_4@elbow~wrist.33 > arm_*0_5@elbow~wrist.67
        arm_*0_5 > arm_*0_end@wrist=hand
        spine_C0_0 > leg_*0_0@hip=upper_leg > leg_*0_1@hip~knee.33 > leg_*0_2@hip~knee.67
        leg_*0_2 > leg_*0_3@knee=lower_leg
        leg_*0_3 > leg_*0_4@knee~ankle.33 > leg_*0_5@knee~ankle.67
        leg_*0_5 > leg_*0_end@ankle=foot > foot_*0_0@ball=toes
        """
        + describe_fingers("arm_*0_end", "finger_*{}_{}", "0123", (0, 1, 2)),
        SIDE_LETTERS,
    ),
    "Cascadeur": make_simple_convention(
        "pelvis, stomach, chest, neck, head",
        "clavicle_*, arm_*, forearm_*, hand_*",
        "thigh_*, calf_*, foot_*, toe_*",
        LOWERCASE_SIDE_LETTERS,
        "forearm_* > forearm_twist_*@elbow~wrist\nhand_* > weapon_*@knuckle",
    ),
    "Vicon": make_simple_convention(
        "Root, LowerBack, Thorax, Neck, Head",
        "*_Collar, *_Humerus, *_Elbow, *_Wrist",
        "*_Femur, *_Tibia, *_Foot, *_Toe",
        SIDE_LETTERS,
        "*_Wrist > *_Wrist_End@knuckle\nHead > Head_End@top",
    ),
    "Human3.6M": parse_convention(
        """
        Hip@hips+0,-5,0=hips > Spine@ribs=spine > Thorax@neck=chest > Nose@jaw+0,0,5=neck > Head@head~top=head
        Thorax > *Shoulder@arm=upper_arm > *Elbow@elbow=lower_arm > *Wrist@wrist=hand
        Hip > *Hip@hip=upper_leg > *Knee@knee=lower_leg > *Foot@ankle=foot
        """,
        SIDE_LETTERS,
    ),
    "Unitree G1": parse_convention(
        """
        pelvis@hips=hips > waist_yaw_link@hips=spine > waist_roll_link@hips~waist=spine > torso_link@waist=chest
        torso_link > head_link@neck=head
        torso_link > *_shoulder_pitch_link@arm+-4,0,0=shoulder > *_shoulder_roll_link@arm=upper_arm
        *_shoulder_roll_link > *_shoulder_yaw_link@arm~elbow > *_elbow_link@elbow=lower_arm
        *_elbow_link > *_wrist_roll_link@wrist=hand
        pelvis > *_hip_pitch_link@hip+-3,3,0=upper_leg > *_hip_roll_link@hip=upper_leg > *_hip_yaw_link@hip+0,-13,0
        *_hip_yaw_link > *_knee_link@knee=lower_leg > *_ankle_pitch_link@ankle=foot
        *_ankle_pitch_link > *_ankle_roll_link@ankle+0,-2,0=foot
        """,
        ("left", "right"),
    ),
    "Momentum": make_simple_convention(
        "root, c_spine0, c_spine1, c_spine2, c_spine3, c_neck, c_head",
        "*_clavicle, *_uparm, *_lowarm, *_wrist",
        "*_upleg, *_lowleg, *_foot, *_ball",
        LOWERCASE_SIDE_LETTERS,
        "*_uparm > *_uparm_twist0_proc@arm\n*_lowleg > *_lowleg_twist1_proc@knee~ankle\nc_head > c_head_null@top",
    ),
    "French": make_simple_convention(
        "Bassin, Ventre, Torse, Cou, Tête",
        "Épaule_*, Bras_*, AvantBras_*, Main_*",
        "Cuisse_*, Tibia_*, Pied_*, Orteils_*",
        ("G", "D"),
    ),
    "Chinese": make_simple_convention(
        "骨盆, 脊椎, 胸, 脖子, 头", "*锁骨, *上臂, *前臂, *手", "*大腿, *小腿, *脚, *脚趾", ("左", "右")
    ),
    "Top and bottom limbs": make_simple_convention(
        "Body_Bottom, Body_Mid, Body_Top, -, Head",
        "-, Arm_Top_*, Arm_Bottom_*, Fist_*",
        "Leg_Top_*, Leg_Bottom_*, Shoe_*, -",
        SIDE_LETTERS,
    ),
}
