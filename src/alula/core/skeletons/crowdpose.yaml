names: [left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist, right_wrist,
        left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle,
        head, neck]
edges: [[neck, head], [neck, left_shoulder], [neck, right_shoulder],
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
  torso: [head, neck]
upper: [head, neck,
        left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist, right_wrist]
sigmas: [0.079, 0.079, 0.072, 0.072, 0.062, 0.062, 0.107, 0.107, 0.087, 0.087, 0.089, 0.089, 0.079, 0.079]
