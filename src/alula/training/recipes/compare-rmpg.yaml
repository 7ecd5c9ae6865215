# SimpleBaseline with and without RMPG on LSP extended. The baseline is --set options.rmpg=null.
architecture: resnet-18
options: {width: 128, rmpg: [2, 2]}
preprocessing: {width: 128, height: 128}
augmentation: {flip: true, rotation: 60}
optimiser: {clip: 3, warmup: 100}
batch: 128
epochs: 30
