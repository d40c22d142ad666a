# @package _global_
defaults:
  - override /norm: none
  - override /metrics: []

optimizer:
  lr: 0.5
