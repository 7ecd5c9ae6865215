# The last stage of bird-large: a short run on cleaner crops. Give --from a bird-large-base model, and set `teacher` to a bird-teacher one.
# Label files, in this order: CUB, Aves, flight wingtips, renders.
skeleton: bird
teacher_weight: 0.6
preprocessing: {width: 252, height: 252}
sigma: 1.3
shares: [10, 1, 1, 1]
augmentation: {flip: true, rotation: 50, rotation_chance: 0.3, scale: [0.8, 1.3], shift: 0.14, half_body: 0.04,
               colour: 0.4, field: 0.04, occlusion: 0.1, empty: 0.04}
optimiser: {rate: 3.0e-4, backbone_factor: 0.25, layer_decay: 0.85, clip: 3, warmup: 150}
batch: 96
epochs: 10
seed: 1
compile: true
bits: 8
notes:
  data:
    - CUB-200-2011, training split (Wah et al.; labelled by crowd workers)
    - Aves, 145 of those photos with 18 keypoints (Wang, Kolotouros, Daniilidis, Badger)
    - Model-labelled wingtips on 475 of those photos
    - Birds rendered by Alula
  licence: Trained on CUB-200-2011, so for non-commercial research and education only
  description: The most accurate bird model
  known_failures:
    - Left and right swap on birds seen from below, head-on or in silhouette
    - Bill, shin, foot, tail and folded wingtip points come from 17 perched species, and are unchecked on others
    - With two birds in one box, points may land on either
