# @package _global_
defaults:
  - override /norm: batch

model:
  skips: false

optimizer:
  lr: 0.03
