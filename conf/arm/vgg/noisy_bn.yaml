# @package _global_
defaults:
  - override /norm: batch
  - override /noise: paper
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness
      - activations
