# Not bundled: it teaches bird-large.
# Label files, in this order: CUB, Aves, flight wingtips, renders.
architecture: dinov2-b
options: {drop_path: 0.2}
skeleton: bird
preprocessing: {width: 252, height: 252}
sigma: 1.3
shares: [6, 1, 1, 1.5]
augmentation: {flip: true, rotation: 50, rotation_chance: 0.6, scale: [0.72, 1.5], shift: 0.14, half_body: 0.04,
               colour: 0.8, field: 0.03, occlusion: 0.2, empty: 0.04}
optimiser: {rate: 1.0e-3, backbone_factor: 0.15, layer_decay: 0.85, clip: 3, warmup: 150}
batch: 64
epochs: 22
compile: true
bits: 8
notes:
  data:
    - CUB-200-2011, training split (Wah et al.; labelled by crowd workers)
    - Aves, 145 of those photos with 18 keypoints (Wang, Kolotouros, Daniilidis, Badger)
    - Model-labelled wingtips on 475 of those photos
    - Birds rendered by Alula
  licence: Trained on CUB-200-2011, so for non-commercial research and education only
