# @package _global_
defaults:
  - override /norm: batch
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness
      - covariate_shift

optimizer:
  lr: 1e-7

metrics:
  covariate_shift:
    layers: [linear9, linear17]
