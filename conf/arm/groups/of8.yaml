# @package _global_
defaults:
  - override /norm: ghost

norm:
  size: 8

optimizer:
  lr: 1
