# Label files, in this order: field photos, web photos, CUB, hard birds, portraits, renders.
task: detector
preprocessing: {width: 256, height: 256, padding: 1.0}
shares: [2, 8, 2.2, 0.3, 1.2, 0.15]
augmentation: {rotation: 15, rotation_chance: 0.2, spin: 0.1, scale: [1, 2], colour: 0.6, field: 0.04, occlusion: 0,
               neighbours: 0.25}
optimiser: {rate: 1.5e-3, backbone_factor: 0.25, clip: 10, warmup: 200}
batch: 16
minutes: 100
bits: 8
notes:
  data:
    - Drones and birds, training split (Roboflow Universe, CC BY 4.0)
    - Web photos of birds, with their own or model-labelled boxes, and ImageNet photos as backgrounds
    - CUB-200-2011, training split (Wah et al.; labelled by crowd workers)
    - Birds rendered by Alula
    - Model-labelled outlines, by SAM 2.1
  licence: Trained on CUB-200-2011 and web photos, so for non-commercial research and education only
  description: Finds birds for every bird model
