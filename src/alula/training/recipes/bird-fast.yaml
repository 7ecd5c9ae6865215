# A smaller bird, for a GPU. Give --from bird, and set `teacher` to a bird-large-field model.
# Label files, in this order: CUB, Aves, flight wingtips, renders, hard birds, field photos, web photos, portraits.
teacher: bird-large
teacher_weight: 0.8
options: {blocks: [1, 2, 2]}
preprocessing: {width: 160, height: 160, padding: 1.15}
sigma: 0.9
shares: [8, 0.3, 0.6, 0.5, 0.7, 1.2, 4, 4]
augmentation: {flip: true, rotation: 50, rotation_chance: 0.35, spin: 0.03, scale: [0.78, 1.45], shift: 0.16,
               half_body: 0.03, colour: 0.5, field: 0.05, occlusion: 0.12, neighbours: 0.25, empty: 0.1}
optimiser: {rate: 2.0e-3, clip: 3, warmup: 200}
batch: 256
epochs: 150
seed: 1
compile: true
bits: 8
notes:
  data:
    - CUB-200-2011, training split (Wah et al.; labelled by crowd workers)
    - Aves, 145 of those photos with 18 keypoints (Wang, Kolotouros, Daniilidis, Badger)
    - Model-labelled wingtips on 475 of those photos
    - Birds rendered by Alula
    - Model-labelled keypoints on 308 waders, and birds from behind, head down or in flight
    - Drones and birds, training split (Roboflow Universe, CC BY 4.0), with its boxes
    - Web photos of birds, with their own or model-labelled boxes, and ImageNet photos as backgrounds
    - Model-labelled outlines, by SAM 2.1
  licence: Trained on CUB-200-2011 and web photos, so for non-commercial research and education only
  description: The default bird model, distilled from bird-large for speed
  known_failures:
    - Left and right swap on birds seen from below, head-on or in silhouette
    - Bill, shin, foot, tail and folded wingtip points come from few photos
    - Where two birds lie almost on top of each other, points may land on either
