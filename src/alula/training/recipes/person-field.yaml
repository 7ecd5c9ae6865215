# person for everyday scenes, for a GPU. Give --from person, and set `teacher` to it too.
# Label file: LSP extended, with outlines and with boxes around those.
teacher_weight: 0.4
sigma: 1.5
augmentation: {flip: true, rotation: 60, rotation_chance: 0.5, scale: [0.7, 1.4], shift: 0.12, half_body: 0.25,
               colour: 1.0, field: 0.06, occlusion: 0.4, neighbours: 0.45, empty: 0.04}
optimiser: {rate: 6.0e-4, backbone_factor: 0.15, layer_decay: 0.85, clip: 3, warmup: 150}
batch: 128
epochs: 40
compile: true
bits: 8
notes:
  description: People, with the 14 joints of LSP
  data:
    - LSP extended (Johnson and Everingham; labelled by crowd workers)
    - Model-labelled outlines, by SAM 2.1
  licence: Trained on LSP extended, so for research use only
  known_failures:
    - Trained on athletes, so weaker on everyday scenes and crowds
    - LSP does not say which joints are hidden, so a hidden joint can score high
    - Left and right swap in inverted poses
