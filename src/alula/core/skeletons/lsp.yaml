names: [right_ankle, right_knee, right_hip, left_hip, left_knee, left_ankle,
        right_wrist, right_elbow, right_shoulder, left_shoulder, left_elbow, left_wrist,
        neck, head_top]
edges: [[neck, head_top], [neck, left_shoulder], [neck, right_shoulder],
        [left_shoulder, left_hip], [right_shoulder, right_hip], [left_hip, right_hip],
        [left_shoulder, left_elbow], [left_elbow, left_wrist], [right_shoulder, right_elbow],
        [right_elbow, right_wrist], [left_hip, left_knee], [left_knee, left_ankle], [right_hip, right_knee],
        [right_knee, right_ankle]]
root: neck
category: person
parts:
  left_leg: [left_hip, left_knee, left_ankle]
  right_leg: [right_hip, right_knee, right_ankle]
  left_arm: [left_shoulder, left_elbow, left_wrist]
  right_arm: [right_shoulder, right_elbow, right_wrist]
  torso: [neck, head_top]
upper: [neck, head_top,
        left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist, right_wrist]
