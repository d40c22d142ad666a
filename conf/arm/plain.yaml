# @package _global_
defaults:
  - override /norm: none
  - override /noise: none
