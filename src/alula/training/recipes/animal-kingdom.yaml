# The Gated-HRNet paper: random weights, Adam, and MMPose's augmentation and schedule.
architecture: gated-hrnet-w32
pretrained: null
preprocessing: {width: 256, height: 256, alignment: mmpose, antialias: false}
loss: mse
sigma: 2
flip_test: true
augmentation: {flip: true, rotation: 80, rotation_chance: 0.6, scale: [0.5, 1.5], shift: 0.16, shift_chance: 0.3,
               half_body: 0.3, colour: 0, field: 0, occlusion: 0, empty: 0}
optimiser: {rate: 5.0e-4, weight_decay: 0, warmup: 500, drops: [0.5667, 0.6667]}
batch: 32
epochs: 300
