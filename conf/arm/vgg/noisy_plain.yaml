# @package _global_
defaults:
  - override /norm: none
  - override /noise: paper
  - override /metrics: []
