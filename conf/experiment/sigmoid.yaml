# @package _global_
# Ioffe and Szegedy's sigmoid net, with and without BN. Claims N1, N2 and N13.
defaults:
  - override /model: mlp
  - override /data: fashion/${scale}
  - override /metrics: [activations, saturation, beta_smoothness]

sizes:
  demo: {steps: 1000, every: 50, seeds: 3}
  laptop: {steps: 4000, every: 160, seeds: 4}
  workstation:
    steps: 5000
    every: 499  # so that the last measurement is near the end
    seeds: 5
    rates: {none: 1, batch: 3}
    grids:
      - metrics: "[saturation]"
        ++metrics.activations: "null"  # the next two hold what is read, in half the space
        test.every: "null"
    normaliser_input:
      _target_: landscape.paper_figures.metrics.unit_moments
      batch: fixed
      module: linear3
      side: output
    sigmoid_input:
      _target_: landscape.paper_figures.metrics.unit_moments
      batch: fixed
      module: sigmoid3
      side: input
  paper: {steps: 50000, every: 250, seeds: 5}

grids: ${oc.select:sizes.${scale}.grids,null}

model:
  activation: sigmoid

train:
  steps: ${sizes.${scale}.steps}
  batch_size: 60

optimizer:
  lr: ${oc.select:sizes.${scale}.rates.${norm.name},0.1}

test:
  every: ${product:5,${measure.every}}

measure:
  every: ${sizes.${scale}.every}

metrics:
  activations:
    layers: [linear3]  # the last hidden layer, as in the paper
    batch: fixed  # so that what drifts is the net, and not the batch
    bins: 0
  normaliser_input: ${oc.select:sizes.${scale}.normaliser_input,null}
  sigmoid_input: ${oc.select:sizes.${scale}.sigmoid_input,null}

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      norm: none,batch
