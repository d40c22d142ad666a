# @package _global_
defaults:
  - override /norm: none

model:
  skips: false
