# @package _global_
defaults:
  - override /norm: batch
  - override /metrics: []

optimizer:
  lr: 0.5
