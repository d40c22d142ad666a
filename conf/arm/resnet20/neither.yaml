# @package _global_
defaults:
  - override /norm: none

model:
  skips: false

optimizer:
  lr: 0.03
