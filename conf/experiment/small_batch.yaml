# @package _global_
# A VGG at small batches. As in Wu and He's test of group normalisation, every run sees the same
# number of examples, at a rate in proportion to its batch. Claim N5.
defaults:
  - override /data: fashion/${scale}
  - override /schedule: cosine
  - override /metrics: []

sizes:
  demo: {examples: 1600, seeds: 3}
  laptop: {examples: 4800, seeds: 3}
  workstation: ${.laptop}
  paper: {examples: 240000, seeds: 5}

train:
  steps: ${steps_for:${sizes.${scale}.examples},${train.batch_size}}

optimizer:
  lr: ${product:0.0015625,${train.batch_size}}  # 0.05 at 32

test:
  every: null

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      norm: batch,layer,group,instance
      train.batch_size: 2,8,16,32
