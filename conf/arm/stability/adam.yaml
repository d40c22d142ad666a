# @package _global_
defaults:
  - override /optimizer: adam

optimizer:
  lr: 0.01
