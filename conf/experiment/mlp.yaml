# @package _global_
# A ReLU MLP with BN, beside variants: placement, smaller groups, dropout. Claims N6 to N9.
defaults:
  - override /model: mlp
  - override /data: fashion/${scale}
  - override /schedule: cosine  # so that the last step's scores are not one step's luck

sizes:
  demo: {steps: 600, every: 20, seeds: 3}
  laptop: {steps: 3000, every: 100, seeds: 4}
  workstation:
    steps: 3000
    every: 100
    seeds: 5
    grids:  # the smaller groups are in batch_noise.yaml
      - arm: mlp/bn,mlp/bn_after,mlp/dropout_hidden,mlp/dropout_head
  paper: {steps: 20000, every: 200, seeds: 5}

grids: ${oc.select:sizes.${scale}.grids,null}

train:
  steps: ${sizes.${scale}.steps}
  batch_size: 128

test:
  every: ${product:4,${measure.every}}

measure:
  every: ${sizes.${scale}.every}

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      arm: mlp/bn,mlp/bn_after,mlp/ghost32,mlp/ghost8,mlp/dropout_hidden,mlp/dropout_head
