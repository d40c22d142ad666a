# @package _global_
# Narrow nets on the real data, for a CPU.
defaults:
  - override /data: cifar10

scale: laptop
size: {width: 8, steps: 2000, batch_size: 128, measure_every: 50, test_every: 250}
