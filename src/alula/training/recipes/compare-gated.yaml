# HRNet against Gated-HRNet on CUB, from random weights. The baseline is --arch hrnet-w16.
architecture: gated-hrnet-w16
preprocessing: {width: 192, height: 192}
augmentation: {flip: true, rotation: 40, rotation_chance: 0.6}
optimiser: {rate: 5.0e-3, clip: 3, warmup: 100}
batch: 128
epochs: 20
bits: 8
notes:
  description: The Gated-HRNet paper's network at half width, with CUB's 15 parts
  data: ["CUB-200-2011, training split (Wah et al.; labelled by crowd workers)"]
  licence: Trained on CUB-200-2011, so for non-commercial research and education only
  known_failures: [Trained briefly from random weights for a comparison; bird is both faster and more accurate]
