# A detector for any scene, from boxes.
task: detector
preprocessing: {width: 256, height: 256, padding: 1.0}
augmentation: {rotation: 15, rotation_chance: 0.2, spin: 0.1, scale: [1, 2], colour: 0.6, field: 0.04, occlusion: 0,
               neighbours: 0.25}
optimiser: {rate: 1.5e-3, backbone_factor: 0.25, clip: 10, warmup: 200}
