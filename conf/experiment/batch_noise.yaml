# @package _global_
# BN over the whole batch and over smaller groups, in an MLP that overfits 6,000 images. Claim N7.
defaults:
  - override /model: mlp
  - override /data: fashion_sample
  - override /schedule: stepwise
  - override /metrics: [mode_gap]

sizes:
  demo: {steps: 600, every: 20, seeds: 3}
  laptop: ${.workstation}
  workstation: {steps: 3000, every: 60, seeds: 5}
  paper: ${.workstation}

train:
  steps: ${sizes.${scale}.steps}
  batch_size: 128

test:
  every: ${product:2,${measure.every}}

measure:
  every: ${sizes.${scale}.every}

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      arm: groups/whole,groups/of32,groups/of8
