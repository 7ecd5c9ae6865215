# The long first stage of bird.
# Label files, in this order: CUB, Aves, flight wingtips, renders.
architecture: gated-resnet-18
teacher: bird-large
teacher_weight: 0.8
preprocessing: {width: 192, height: 192}
sigma: 1.0
shares: [6, 1, 1, 1.5]
augmentation: {flip: true, rotation: 50, rotation_chance: 0.6, scale: [0.72, 1.5], shift: 0.14, half_body: 0.04,
               colour: 0.8, field: 0.1, occlusion: 0.2, empty: 0.04}
optimiser: {rate: 3.0e-3, clip: 3, warmup: 200}
batch: 128
epochs: 120
compile: true
bits: 8
notes:
  data:
    - CUB-200-2011, training split (Wah et al.; labelled by crowd workers)
    - Aves, 145 of those photos with 18 keypoints (Wang, Kolotouros, Daniilidis, Badger)
    - Model-labelled wingtips on 475 of those photos
    - Birds rendered by Alula
  licence: Trained on CUB-200-2011, so for non-commercial research and education only
