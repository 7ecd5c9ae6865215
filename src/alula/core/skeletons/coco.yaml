names: [nose, left_eye, right_eye, left_ear, right_ear,
        left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist, right_wrist,
        left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle]
edges: [[nose, left_eye], [nose, right_eye], [left_eye, left_ear], [right_eye, right_ear],
        [left_ear, left_shoulder], [right_ear, right_shoulder], [left_shoulder, right_shoulder],
        [left_shoulder, left_hip], [right_shoulder, right_hip], [left_hip, right_hip],
        [left_shoulder, left_elbow], [left_elbow, left_wrist], [right_shoulder, right_elbow],
        [right_elbow, right_wrist], [left_hip, left_knee], [left_knee, left_ankle], [right_hip, right_knee],
        [right_knee, right_ankle]]
root: left_hip
category: person
parts:
  left_leg: [left_hip, left_knee, left_ankle]
  right_leg: [right_hip, right_knee, right_ankle]
  left_arm: [left_shoulder, left_elbow, left_wrist]
  right_arm: [right_shoulder, right_elbow, right_wrist]
  torso: [nose, left_eye, right_eye, left_ear, right_ear]
upper: [nose, left_eye, right_eye, left_ear, right_ear,
        left_shoulder, right_shoulder, left_elbow, right_elbow, left_wrist, right_wrist]
sigmas: [0.026, 0.025, 0.025, 0.035, 0.035,
         0.079, 0.079, 0.072, 0.072, 0.062, 0.062, 0.107, 0.107, 0.087, 0.087, 0.089, 0.089]
