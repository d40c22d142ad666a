# @package _global_
defaults:
  - override /norm: batch

model:
  zero_gamma: true
