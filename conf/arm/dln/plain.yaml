# @package _global_
defaults:
  - override /norm: none
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness
      - covariate_shift
      - activations

metrics:
  covariate_shift:
    layers: [linear9, linear17]
  activations:
    layers: [linear9, linear17, linear24]
    every: ${product:3,${measure.every}}
    per_channel: false
