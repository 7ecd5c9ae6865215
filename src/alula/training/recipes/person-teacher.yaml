# Not bundled: it teaches person. Label file: LSP extended.
architecture: dinov2-b
options: {drop_path: 0.25}
preprocessing: {width: 252, height: 252}
sigma: 1.5
augmentation: {flip: true, rotation: 70, rotation_chance: 0.7, scale: [0.8, 1.55], shift: 0.12, half_body: 0.12,
               colour: 1.0, field: 0.02, occlusion: 0.35, empty: 0.03}
optimiser: {rate: 1.0e-3, backbone_factor: 0.18, layer_decay: 0.85, clip: 3, warmup: 150}
batch: 64
epochs: 28
compile: true
bits: 8
notes:
  data: [LSP extended (Johnson and Everingham; labelled by crowd workers)]
  licence: Trained on LSP extended, so for research use only
