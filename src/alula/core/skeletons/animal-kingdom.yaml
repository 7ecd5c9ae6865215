names: [Head_Mid_Top, Eye_Left, Eye_Right, Mouth_Front_Top, Mouth_Back_Left, Mouth_Back_Right, Mouth_Front_Bottom,
        Shoulder_Left, Shoulder_Right, Elbow_Left, Elbow_Right, Wrist_Left, Wrist_Right, Torso_Mid_Back,
        Hip_Left, Hip_Right, Knee_Left, Knee_Right, Ankle_Left, Ankle_Right, Tail_Top_Back, Tail_Mid_Back,
        Tail_End_Back]
edges: [[Torso_Mid_Back, Head_Mid_Top], [Torso_Mid_Back, Tail_Top_Back], [Tail_Top_Back, Tail_Mid_Back],
        [Tail_Mid_Back, Tail_End_Back], [Torso_Mid_Back, Shoulder_Left], [Torso_Mid_Back, Shoulder_Right],
        [Shoulder_Left, Elbow_Left], [Shoulder_Right, Elbow_Right], [Elbow_Left, Wrist_Left],
        [Elbow_Right, Wrist_Right], [Torso_Mid_Back, Hip_Left], [Torso_Mid_Back, Hip_Right], [Hip_Left, Knee_Left],
        [Hip_Right, Knee_Right], [Knee_Left, Ankle_Left], [Knee_Right, Ankle_Right], [Head_Mid_Top, Eye_Left],
        [Head_Mid_Top, Eye_Right], [Head_Mid_Top, Mouth_Front_Top], [Mouth_Front_Top, Mouth_Back_Left],
        [Mouth_Front_Top, Mouth_Back_Right], [Mouth_Front_Top, Mouth_Front_Bottom]]
root: Torso_Mid_Back
category: bird
parts:
  left_leg: [Hip_Left, Knee_Left, Ankle_Left]
  right_leg: [Hip_Right, Knee_Right, Ankle_Right]
  left_wing: [Shoulder_Left, Elbow_Left, Wrist_Left]
  right_wing: [Shoulder_Right, Elbow_Right, Wrist_Right]
  torso: [Head_Mid_Top, Eye_Left, Eye_Right, Mouth_Front_Top, Mouth_Back_Left, Mouth_Back_Right, Mouth_Front_Bottom,
          Torso_Mid_Back, Tail_Top_Back, Tail_Mid_Back, Tail_End_Back]
upper: [Head_Mid_Top, Eye_Left, Eye_Right, Mouth_Front_Top, Mouth_Back_Left, Mouth_Back_Right, Mouth_Front_Bottom,
        Shoulder_Left, Shoulder_Right, Elbow_Left, Elbow_Right, Wrist_Left, Wrist_Right, Torso_Mid_Back]
