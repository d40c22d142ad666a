# @package _global_
# Ioffe and Szegedy's sigmoid net, with and without BN. Claims N1 and N2.
defaults:
  - override /model: mlp
  - override /data: fashion/${scale}
  - override /metrics: [activations, saturation, beta_smoothness]

sizes:
  demo: {steps: 1000, every: 50, seeds: 3}
  laptop: {steps: 4000, every: 160, seeds: 4}
  workstation: ${.laptop}
  paper: {steps: 50000, every: 250, seeds: 5}

model:
  activation: sigmoid

train:
  steps: ${sizes.${scale}.steps}
  batch_size: 60

test:
  every: ${product:5,${measure.every}}

measure:
  every: ${sizes.${scale}.every}

metrics:
  activations:
    layers: [linear3]  # the last hidden layer, as in the paper
    batch: fixed  # so that what drifts is the net, and not the batch
    bins: 0

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      norm: none,batch
