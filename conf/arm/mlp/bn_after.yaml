# @package _global_
defaults:
  - override /norm: batch
  - override /metrics: [beta_smoothness]

model:
  norm_at: after
