# @package _global_
# The published size, for a GPU.
defaults:
  - override /model: vgg16
  - override /data: cifar10

scale: paper
size: {width: 64, steps: 15000, batch_size: 128, measure_every: 100, test_every: 500}
