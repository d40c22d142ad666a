# @package _global_
# Stage 1: every arm on one grid of learning rates, with seeds that no verdict uses.
defaults:
  - override /scale: cpu
  - override /metrics: []

hydra:
  sweeper:
    params:
      seed: 100,101
      arm: ${sizes.arms}
      optimizer.lr: 0.001,0.002,0.005,0.01,0.02,0.05,0.1,0.2,0.5,1,2
