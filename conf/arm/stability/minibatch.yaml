# @package _global_
defaults:
  - override /metrics: [expected_batch_sharpness, data_sharpness]

optimizer:
  lr: 0.4

train:
  steps: 2400
  batch_size: 16

measure:
  every: 200
