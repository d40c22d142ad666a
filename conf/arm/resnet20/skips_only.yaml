# @package _global_
defaults:
  - override /norm: none

optimizer:
  lr: 0.03
