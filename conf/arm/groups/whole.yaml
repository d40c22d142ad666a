# @package _global_
defaults:
  - override /norm: batch

optimizer:
  lr: 1
