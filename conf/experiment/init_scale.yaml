# @package _global_
# A ReLU MLP with and without BN, from smaller and larger initial weights. Claim N4.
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
      model.init_scale: 0.125,0.5,2,8
