# @package _global_
defaults:
  - override /norm: batch
  - override /noise: none
