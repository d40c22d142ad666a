# @package _global_
defaults:
  - override /norm: l1
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness
      - activations

metrics:
  activations:
    per_channel: false
