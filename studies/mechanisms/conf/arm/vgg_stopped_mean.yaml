# @package _global_
defaults:
  - override /model: vgg
  - override /norm: stopped_mean
