# @package _global_
defaults:
  - override /model: resnet
  - override /norm: none
