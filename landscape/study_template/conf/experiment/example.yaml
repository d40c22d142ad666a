# @package _global_
defaults:
  - override /model: two_layers
  - override /metrics: [concentration]

train:
  steps: 200
measure:
  every: 10

hydra:
  sweeper:
    params:
      seed: 0,1,2
      model.activation: relu,tanh
