# @package _global_
defaults:
  - override /norm: linf
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness
      - activations

metrics:
  activations:
    per_channel: false
