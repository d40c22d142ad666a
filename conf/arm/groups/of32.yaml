# @package _global_
defaults:
  - override /norm: ghost

norm:
  size: 32

optimizer:
  lr: 1
