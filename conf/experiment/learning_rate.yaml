# @package _global_
# A ReLU MLP with and without BN, over a grid of learning rates. Claim N3.
defaults:
  - override /model: mlp
  - override /data: fashion/${scale}
  - override /metrics: [beta_smoothness]

sizes:
  demo: {steps: 300, every: 50, seeds: 3}
  laptop: {steps: 1000, every: 125, seeds: 3}
  workstation:
    steps: 1500
    every: 1500
    seeds: 5
    grids:
      # A factor of √2 apart where either net stops training.
      - optimizer.lr: 0.0625,0.125,0.25,0.35,0.5,0.7,2,2.8,4
        metrics: "[]"
  paper: {steps: 10000, every: 250, seeds: 5}

grids: ${oc.select:sizes.${scale}.grids,null}

train:
  steps: ${sizes.${scale}.steps}
  batch_size: 60

test:
  every: null

measure:
  every: ${sizes.${scale}.every}

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      norm: none,batch
      optimizer.lr: 0.0625,0.125,0.25,0.5,1,2,4,8,16
