names: [right_ankle, right_knee, right_hip, left_hip, left_knee, left_ankle,
        pelvis, thorax, upper_neck, head_top,
        right_wrist, right_elbow, right_shoulder, left_shoulder, left_elbow, left_wrist]
edges: [[pelvis, thorax], [thorax, upper_neck], [upper_neck, head_top], [thorax, left_shoulder],
        [thorax, right_shoulder], [pelvis, left_hip], [pelvis, right_hip],
        [left_shoulder, left_elbow], [left_elbow, left_wrist], [right_shoulder, right_elbow],
        [right_elbow, right_wrist], [left_hip, left_knee], [left_knee, left_ankle], [right_hip, right_knee],
        [right_knee, right_ankle]]
root: pelvis
category: person
parts:
  left_leg: [left_hip, left_knee, left_ankle]
  right_leg: [right_hip, right_knee, right_ankle]
  left_arm: [left_shoulder, left_elbow, left_wrist]
  right_arm: [right_shoulder, right_elbow, right_wrist]
  torso: [pelvis, thorax, upper_neck, head_top]
upper: [thorax, upper_neck, head_top,
        left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist, right_wrist]
