# The coco recipe at 384x288.
architecture: rmpg-small
preprocessing: {width: 288, height: 384, alignment: mmpose, antialias: false}
loss: mse
sigma: 3
flip_test: true
augmentation: {flip: true, rotation: 45, rotation_chance: 0.6, scale: [0.65, 1.35], shift: 0, shift_chance: 0.3,
               half_body: 0.3, colour: 0, field: 0, occlusion: 0, empty: 0}
optimiser: {rate: 1.0e-3, weight_decay: 0, warmup: 0, drops: [0.8095, 0.9524]}
batch: 32
epochs: 210
