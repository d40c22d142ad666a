# @package _global_
defaults:
  - override /norm: none
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness
      - covariate_shift
      - beta_by_length
      - predictiveness_by_length

optimizer:
  lr: 0.01
