# @package _global_
defaults:
  - override /norm: batch
  - override /metrics: [variance_shift]

model:
  dropout: 0.5
  dropout_at: head
