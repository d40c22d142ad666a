# @package _global_
defaults:
  - override /norm: ghost
  - override /metrics: [mode_gap]

norm:
  size: 32

metrics:
  mode_gap:
    every: 16
