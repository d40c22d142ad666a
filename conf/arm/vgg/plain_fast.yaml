# @package _global_
defaults:
  - override /norm: none
  - override /metrics: []

optimizer:
  lr: 0.5

train:
  steps: ${oc.select:size.survival_steps,${size.steps}}
