# @package _global_
defaults:
  - override /norm: batch
  - override /noise: paper
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness
      - activations

metrics:
  activations:
    every: ${oc.select:size.activations.every,${measure.every}}
    per_channel: ${oc.select:size.activations.channels,true}
