# Label file: LSP extended. Its boxes enclose the joints, so wide zooming prepares for a detector's looser ones.
# Set `teacher` to a person-teacher model.
architecture: dinov2-s
options: {rmpg: [2, 2], drop_path: 0.05}
preprocessing: {width: 252, height: 252}
sigma: 1.5
teacher_weight: 0.7
augmentation: {flip: true, rotation: 70, rotation_chance: 0.7, scale: [0.8, 1.55], shift: 0.12, half_body: 0.12,
               colour: 1.0, field: 0.04, occlusion: 0.35, empty: 0.03}
optimiser: {rate: 1.0e-3, backbone_factor: 0.25, layer_decay: 0.85, clip: 3, warmup: 150}
batch: 64
epochs: 64
compile: true
bits: 8
notes:
  description: People, with the 14 joints of LSP
  data: [LSP extended (Johnson and Everingham; labelled by crowd workers)]
  licence: Trained on LSP extended, so for research use only
  known_failures:
    - Trained on whole athletes, so weaker on everyday scenes and crowds
    - LSP does not say which joints are hidden, so a hidden joint can score high
    - Left and right swap in inverted poses
