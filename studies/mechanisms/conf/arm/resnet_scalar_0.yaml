# @package _global_
defaults:
  - override /model: resnet
  - override /norm: none

model:
  branch_scale: 0
