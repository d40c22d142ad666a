# @package _global_
defaults:
  - override /norm: batch
  - override /metrics: [mode_gap, shifted_mode_gap, variance_shift, beta_smoothness]

metrics:
  mode_gap:
    every: 4  # running averages forget their start within tens of steps
