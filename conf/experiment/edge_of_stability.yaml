# @package _global_
# A small tanh MLP under gradient descent, Adam and minibatch SGD. Claims E1 to E3.
defaults:
  - override /model: mlp
  - override /norm: none
  - override /data: fashion_subset
  - override /metrics: [stability]

model:
  depth: 2
  width: 16
  activation: tanh
  init_scale: 0.4  # so that it starts flatter than the edge

train:
  steps: 1600
  batch_size: ${data.examples}

test:
  every: null

measure:
  every: 50

grids:
  - optimizer.lr: 0.2,0.25,0.3
  - arm: stability/adam,stability/minibatch

hydra:
  sweeper:
    params:
      seed: range(3)
