# @package _global_
# A control that the paper lacks: the plain net, with a signal that keeps its size through depth.
defaults:
  - override /norm: none
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness

model:
  init: he
