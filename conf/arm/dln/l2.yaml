# @package _global_
defaults:
  - override /norm: l2
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness
      - activations

metrics:
  activations:
    layers: [linear9, linear17, linear24]
    every: ${product:3,${measure.every}}
    per_channel: false
