"""The skeletons of games and game asset packs. See rig_builder for the notation."""

from testkit.rig_builder import describe_fingers, make_simple_convention, parse_convention
from testkit.rig_expected_maps import LOWERCASE_SIDE_LETTERS, SIDE_LETTERS, SIDE_WORDS

GAME_CONVENTIONS = {
    "Source": make_simple_convention(
        "#Pelvis, #Spine, #Spine1, #Spine2, #Spine4, #Neck1, #Head1",
        "#*_Clavicle, #*_UpperArm, #*_Forearm, #*_Hand",
        "#*_Thigh, #*_Calf, #*_Foot, #*_Toe0",
        SIDE_LETTERS,
        "#*_Forearm > #*_Ulna@elbow~wrist\n#*_Forearm > #*_Wrist@wrist\n#*_UpperArm > #*_Elbow@elbow\n"
        "#*_Clavicle > #*_Shoulder@arm\n#*_UpperArm > #*_Bicep@arm~elbow\n#*_Thigh > #*_Knee@knee"
        + describe_fingers("#*_Hand", "#*_Finger{}{}", "01234", ("", 1, 2)),
        "ValveBiped.Bip01_",
    ),
    "Second Life": make_simple_convention(
        "mPelvis, mTorso, mChest, mNeck, mHead",
        "mCollar*, mShoulder*, mElbow*, mWrist*",
        "mHip*, mKnee*, mAnkle*, mFoot*",
        SIDE_WORDS,
        "mHead > mSkull@head~top\nmHead > mEye*@eye\nmFoot* > mToe*@tip=toes",
    ),
    "Roblox R15": parse_convention(
        """
        HumanoidRootPart@hips > LowerTorso@hips=hips > UpperTorso@waist=chest > Head@neck=head
        UpperTorso > *UpperArm@arm=upper_arm > *LowerArm@elbow=lower_arm > *Hand@wrist=hand
        LowerTorso > *UpperLeg@hip=upper_leg > *LowerLeg@knee=lower_leg > *Foot@ankle=foot
        """,
        SIDE_WORDS,
    ),
    "Synty": make_simple_convention(
        "Hips, Spine_01, Spine_02, Spine_03, Neck, Head",
        "Clavicle_*, Shoulder_*, Elbow_*, Hand_*",
        "UpperLeg_*, LowerLeg_*, Ankle_*, Ball_*",
        SIDE_LETTERS,
        "Ball_* > Toes_*@ball~tip\nHead > Eyes@jaw+0,8,5\nHead > Eyebrows@jaw+0,11,6"
        + describe_fingers("Hand_*", "{}_0{}_*", ("Thumb", "IndexFinger", "Finger")),
    ),
    "GTA V": parse_convention(
        """
        #ROOT@hips > #Pelvis@hips=hips > #*_Thigh@hip=upper_leg > #*_Calf@knee=lower_leg > #*_Foot@ankle=foot
        #*_Foot > #*_Toe0@ball=toes
        #*_Foot > IK_*_Foot@ankle+0,-8,3
        #*_Foot > PH_*_Foot@ankle+0,-8,3
        #*_Thigh > MH_*_Knee@knee
        #Pelvis > RB_*_ThighRoll@hip
        #ROOT > #Spine_Root@hips=spine > #Spine0@hips~waist=spine > #Spine1@waist > #Spine2@ribs > #Spine3@chest=chest
        #Spine3 > #Neck_1@neck=neck > #Head@head=head > IK_Head@head
        #Spine3 > #*_Clavicle@clavicle=shoulder > #*_UpperArm@arm=upper_arm > #*_Forearm@elbow=lower_arm
        #*_Forearm > #*_Hand@wrist=hand > PH_*_Hand@knuckle
        #*_UpperArm > MH_*_Elbow@elbow
        """
        + describe_fingers("#*_Hand", "#*_Finger{}{}", "01234", (0, 1, 2)),
        SIDE_LETTERS,
        "SKEL_",
    ),
    "Skyrim": parse_convention(
        """
        #Root [Root]@floor > #COM [COM ]@hips > #Pelvis [Pelv]@hips=hips > #* Thigh [*Thg]@hip=upper_leg
        #* Thigh [*Thg] > #* Calf [*Clf]@knee=lower_leg > #* Foot [*ft ]@ankle=foot > #* Toe0 [*Toe]@ball=toes
        #COM [COM ] > #Spine [Spn0]@waist=spine > #Spine1 [Spn1]@ribs > #Spine2 [Spn2]@chest=chest
        #Spine2 [Spn2] > #Neck [Neck]@neck=neck > #Head [Head]@head=head
        #Spine2 [Spn2] > #* Clavicle [*Clv]@clavicle=shoulder > #* UpperArm [*Uar]@arm=upper_arm
        #* UpperArm [*Uar] > #* Forearm [*Lar]@elbow=lower_arm > #* Hand [*Hnd]@wrist=hand
        #* UpperArm [*Uar] > #* UpperarmTwist1 [*Ut1]@arm
        """
        + describe_fingers("#* Hand [*Hnd]", "#* Finger{0}{1} [*F{0}{1}]", "01234", (0, 1, 2)),
        SIDE_LETTERS,
        "NPC ",
    ),
    "Final Fantasy XIV": parse_convention(
        """
        n_root@floor > n_hara@hips > j_kosi@hips=hips > j_asi_a_*@hip=upper_leg > j_asi_b_*@knee+0,3,0=lower_leg
        j_asi_b_* > j_asi_c_*@knee+0,-3,0=lower_leg > j_asi_d_*@ankle=foot > j_asi_e_*@ball=toes
        n_hara > j_sebo_a@waist=spine > j_sebo_b@ribs > j_sebo_c@chest=chest > j_kubi@neck=neck > j_kao@head=head
        j_kao > j_ago@jaw
        j_kao > j_mimi_*@eye+4,0,-8
        j_sebo_c > j_sako_*@clavicle=shoulder > j_ude_a_*@arm=upper_arm > j_ude_b_*@elbow=lower_arm > j_te_*@wrist=hand
        j_ude_b_* > n_hte_*@elbow~wrist
        j_ude_a_* > n_hkata_*@arm
        """
        + describe_fingers("j_te_*", "j_{}_{}_*", ("oya", "hito", "naka", "kusu", "ko"), "ab"),
        LOWERCASE_SIDE_LETTERS,
    ),
    "Smash Ultimate": make_simple_convention(
        "Hip, Waist, Bust, Neck, Head",
        "Clavicle*, Shoulder*, Arm*, Hand*",
        "Leg*, Knee*, Foot*, Toe*",
        SIDE_LETTERS,
        "Shoulder* > H_Elbow*@elbow\nArm* > H_Wrist*@wrist\nHand* > Have*@knuckle\nHead > Face@head",
    ),
    "The Sims 4": make_simple_convention(
        "b__Pelvis__, b__Spine0__, b__Spine1__, b__Spine2__, b__Neck__, b__Head__",
        "b__*_Clavicle__, b__*_UpperArm__, b__*_Forearm__, b__*_Hand__",
        "b__*_Thigh__, b__*_Calf__, b__*_Foot__, b__*_Toe__",
        SIDE_LETTERS,
        "b__*_UpperArm__ > b__*_Elbow__@elbow\nb__*_UpperArm__ > b__*_ShoulderTwist__@arm",
    ),
    "Koikatsu": parse_convention(
        """
        #hips@hips > #waist01@hips > #waist02@hips+0,-2,0=hips > #thigh00_*@hip=upper_leg > #leg01_*@knee=lower_leg
        #leg01_* > #leg03_*@ankle+0,1,0=foot > #foot_*@ankle=foot > #toes_*@ball=toes
        #hips > #spine01@waist=spine > #spine02@ribs > #spine03@chest=chest > #neck@neck=neck > #head@head=head
        #spine03 > cf_d_shoulder_*@clavicle > #shoulder_*@clavicle=shoulder > #arm00_*@arm=upper_arm
        #arm00_* > #forearm01_*@elbow=lower_arm > #hand_*@wrist=hand
        """
        + describe_fingers("#hand_*", "#{}0{}_*", ("thumb", "index", "middle", "ring", "little")),
        SIDE_LETTERS,
        "cf_j_",
    ),
    "Unity's Kyle": make_simple_convention(
        "Hip, Ribs_Lower, Ribs, Neck, Head",
        "*_Shoulder_Joint_01, *_Upper_Arm_Joint_01, *_Forearm_Joint_01, *_Wrist_Joint_01",
        "*_Thigh_Joint_01, *_Knee_Joint_01, *_Ankle_Joint_01, *_Toe_Joint_01",
        SIDE_WORDS,
    ),
    "XNALara": make_simple_convention(
        "root hips, spine lower, spine middle, spine upper, head neck lower, head neck upper",
        "arm * shoulder 1, arm * shoulder 2, arm * elbow, arm * wrist",
        "leg * thigh, leg * knee, leg * ankle, leg * toes",
        ("left", "right"),
        "head neck upper > head jaw@jaw\nhead neck upper > head eyeball *@eye"
        + describe_fingers("arm * wrist", "arm * finger {}{}", "12345", "abc"),
    ),
    "Counter-Strike 2": make_simple_convention(
        "pelvis, spine_0, spine_1, spine_2, spine_3, neck_0, head_0",
        "clavicle_*, arm_upper_*, arm_lower_*, hand_*",
        "leg_upper_*, leg_lower_*, ankle_*, ball_*",
        SIDE_LETTERS,
        "arm_lower_* > arm_lower_*_TWIST@elbow~wrist\nleg_upper_* > leg_upper_*_TWIST@hip\n"
        "hand_* > weapon_hand_*@knuckle",
    ),
    "Breath of the Wild": parse_convention(
        """
        Root@floor > Skl_Root@hips > Spine_1@hips+0,2,0=spine > Spine_2@ribs=chest > Neck@neck=neck > Head@head=head
        Spine_2 > Clavicle_*@clavicle=shoulder > Arm_1_*@arm=upper_arm > Arm_2_*@elbow=lower_arm > Wrist_*@wrist=hand
        Arm_2_* > Elbow_*@elbow
        Arm_2_* > Wrist_Assist_*@wrist
        Arm_1_* > Arm_1_Assist_*@arm
        Skl_Root > Waist@hips=hips > Leg_1_*@hip=upper_leg > Leg_2_*@knee=lower_leg > Ankle_*@ankle=foot
        Ankle_* > Toe_*@ball=toes
        Leg_2_* > Knee_*@knee
        """
        + describe_fingers("Wrist_*", "Finger_{}_{}_*", "ABCDE"),
        SIDE_LETTERS,
    ),
    "RE Engine": make_simple_convention(
        "hips, spine_0, spine_1, spine_2, neck_0, head",
        "*_arm_clavicle, *_arm_humerus, *_arm_radius, *_arm_wrist",
        "*_leg_femur, *_leg_tibia, *_leg_ankle, *_leg_ball",
        LOWERCASE_SIDE_LETTERS,
        "*_arm_radius > *_arm_radius_twist_0_H@elbow~wrist\n*_leg_ball > *_leg_toe_end@tip",
    ),
    "Call of Duty": make_simple_convention(
        "j_mainroot, j_spinelower, j_spineupper, j_spine4, j_neck, j_head",
        "j_clavicle_*, j_shoulder_*, j_elbow_*, j_wrist_*",
        "j_hip_*, j_knee_*, j_ankle_*, j_ball_*",
        ("le", "ri"),
        "j_elbow_* > j_wristtwist_*@wrist\nj_hip_* > j_hiptwist_*@hip\nj_hip_* > j_knee_bulge_*@knee\n"
        "j_shoulder_* > j_elbow_bulge_*@elbow\nj_head > j_helmet@head~top\nj_head > j_head_end@top"
        + describe_fingers("j_wrist_*", "j_{}_*_{}", ("thumb", "index", "mid", "ring", "pinky")),
    ),
    "Apex Legends": make_simple_convention(
        "def_c_hip, def_c_spineA, def_c_spineB, def_c_spineC, def_c_neckA, def_c_head",
        "def_*_clav, def_*_shoulder, def_*_elbow, def_*_wrist",
        "def_*_thigh, def_*_knee, def_*_ankle, def_*_ball",
        LOWERCASE_SIDE_LETTERS,
        "def_*_elbow > def_*_forearm@elbow~wrist\ndef_*_shoulder > def_*_shoulderMid@arm~elbow\n"
        "def_*_thigh > def_*_thighLow@hip~knee\ndef_*_wrist > ja_*_propHand@knuckle",
    ),
    "Arma": make_simple_convention(
        "Pelvis, Spine, Spine1, Spine2, Spine3, neck, head",
        "*shoulder, *arm, *forearm, *hand",
        "*upleg, *leg, *foot, *toebase",
        ("left", "right"),
        "*arm > *armroll@arm~elbow\n*forearm > *forearmroll@elbow~wrist\n"
        "Spine1 > weapon@chest+0,0,20\nPelvis > camera@top"
        + describe_fingers("*hand", "*hand{}{}", ("thumb", "index", "middle", "ring", "pinky")),
    ),
    "Kenney": parse_convention(
        """
        HipsCtrl@hips > Hips@hips=hips > Spine@waist=spine > Chest@ribs > UpperChest@chest=chest > Neck@neck=neck
        Neck > Head@head=head
        UpperChest > *Shoulder@clavicle=shoulder > *Arm@arm=upper_arm > *ForeArm@elbow=lower_arm > *Hand@wrist=hand
        Hips > *UpLeg@hip=upper_leg > *Leg@knee=lower_leg > *Foot@ankle=foot > *Toes@ball=toes
        *FootCtrl@ankle > *HeelRoll@ankle+0,-9,-4 > *ToeRoll@ball > *FootIK@ankle
        *FootCtrl > *KneeCtrl@knee+0,0,40
        """
        + describe_fingers("*Hand", "*Hand{}{}", ("Thumb", "Index")),
        SIDE_WORDS,
    ),
}
