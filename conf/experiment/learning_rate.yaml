# @package _global_
# A ReLU MLP with and without BN, at rates a factor of 2 apart. Claim N3.
defaults:
  - override /model: mlp
  - override /data: fashion/${scale}
  - override /metrics: [beta_smoothness]

sizes:
  demo: {steps: 300, every: 50, seeds: 3}
  laptop: {steps: 1000, every: 125, seeds: 3}
  workstation: ${.laptop}
  paper: {steps: 10000, every: 250, seeds: 5}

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
