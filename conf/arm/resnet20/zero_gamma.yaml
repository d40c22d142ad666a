# @package _global_
defaults:
  - override /norm: batch

model:
  zero_gamma: true

optimizer:
  lr: 0.1
