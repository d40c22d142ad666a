# @package _global_
# Normalisers at small batches. As in Wu and He's test of group normalisation, every run sees the
# same number of examples. Claim N5.
# An arm that is not in `rates` has a learning rate in proportion to its batch.
defaults:
  - override /data: fashion/${scale}
  - override /schedule: cosine
  - override /metrics: []

sizes:
  demo: {examples: 1600, seeds: 3}
  laptop: {examples: 4800, seeds: 3}
  workstation:
    examples: 48000
    seeds: 5
    rates:
      batch: {at4: 0.01, at32: 0.1}
      layer: {at4: 0.01, at32: 0.1}
      group: {at4: 0.03, at32: 0.1}
    grids:
      - model: mlp
        schedule: stepwise
        norm: batch,layer,group
        train.batch_size: 4,32
  paper: {examples: 240000, seeds: 5}
  in_proportion: ${product:0.0015625,${train.batch_size}}  # 0.05 at 32

grids: ${oc.select:sizes.${scale}.grids,null}

train:
  steps: ${steps_for:${sizes.${scale}.examples},${train.batch_size}}

optimizer:
  lr: ${oc.select:sizes.${scale}.rates.${norm.name}.at${train.batch_size},${sizes.in_proportion}}

test:
  every: null

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      norm: batch,layer,group,instance
      train.batch_size: 2,8,16,32
