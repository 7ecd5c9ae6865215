# The RMPG paper's Table 5 for ViTPose. Add --set options.rmpg=[2,2].
architecture: vitpose-b
options: {drop_path: 0.3}
pretrained: facebook/vit-mae-base
preprocessing: {width: 192, height: 256, alignment: udp, antialias: false}
loss: mse
sigma: 2
flip_test: true
augmentation: {flip: true, rotation: 80, rotation_chance: 0.6, scale: [0.5, 1.5], shift: 0.16, shift_chance: 0.3,
               half_body: 0.3, colour: 0, field: 0, occlusion: 0, empty: 0}
optimiser: {rate: 5.0e-4, backbone_factor: 1, layer_decay: 0.75, weight_decay: 0.1, clip: 1, warmup: 500,
            drops: [0.8095, 0.9524]}
batch: 64
epochs: 210
