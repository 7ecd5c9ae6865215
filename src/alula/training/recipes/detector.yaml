# A detector for any scene, from boxes.
task: detector
preprocessing: {width: 384, height: 384, padding: 1.0}
augmentation: {rotation: 15, rotation_chance: 0.3, spin: 0.1, scale: [1, 2], colour: 0.8, field: 0.05, occlusion: 0,
               neighbours: 0.45}
optimiser: {rate: 1.5e-3, backbone_factor: 0.4, clip: 10, warmup: 200}
