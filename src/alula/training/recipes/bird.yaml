# The second stage of bird: a short run on cleaner crops. Give --from a bird-base model.
# Label files, in this order: CUB, Aves, flight wingtips, renders.
teacher: bird-large
teacher_weight: 0.8
preprocessing: {width: 192, height: 192}
sigma: 1.0
shares: [10, 1, 1, 1]
augmentation: {flip: true, rotation: 50, rotation_chance: 0.3, scale: [0.8, 1.3], shift: 0.14, half_body: 0.04,
               colour: 0.4, field: 0.04, occlusion: 0.1, empty: 0.04}
optimiser: {rate: 8.0e-4, clip: 3, warmup: 200}
batch: 128
epochs: 26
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
  description: The default bird model, distilled from bird-large for speed
  known_failures:
    - Left and right swap on birds seen from below, head-on or in silhouette
    - Bill, shin, foot, tail and folded wingtip points come from 17 perched species, and are unchecked on others
    - With two birds in one box, points may land on either
