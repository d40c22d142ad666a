# @package _global_
# The paper's depth and length, at a width that a CPU can train.
defaults:
  - override /model: vgg16
  - override /data: cifar10

scale: workstation
size:
  width: 8
  steps: 15000
  batch_size: 128
  measure_every: 100
  test_every: 500
  survival_steps: 2000  # for the plain runs at lr 0.5, which are only counted
  activations: {every: 400, channels: 4}  # all of them would take 2.5 MB a run
