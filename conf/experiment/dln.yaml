# @package _global_
# The deep linear network of Santurkar et al. Its full size is small enough for a laptop.
defaults:
  - override /model: dln
  - override /data: regression

sizes:
  demo: {steps: 1000, seeds: 3, grids: null}
  laptop: {steps: 10000, seeds: 5, grids: null}
  workstation:
    steps: 10000
    seeds: 5
    grids:
      - data.targets: gaussian
      # The figures of activations are drawn from the Gaussian set.
      - data.targets: uniform
        ++metrics.activations: "null"
        seed: range(20)
        arm: dln/plain,dln/bn
      - data.targets: uniform
        ++metrics.activations: "null"
        arm: dln/l1,dln/l2,dln/linf,dln/plain_slow,dln/bn_slow
  paper: ${.workstation}

grids: ${sizes.${scale}.grids}

dtype: float64  # the shortest probes move the weights by little more than float32's rounding

train:
  steps: ${sizes.${scale}.steps}
  batch_size: 1000

optimizer:
  lr: 1e-6

test:
  every: null

measure:
  every: 51  # odd, to see both phases of an oscillation with period 2
  multiples: [0.01, 0.1, 1, 10, 30]

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      arm: dln/plain,dln/bn,dln/l1,dln/l2,dln/linf,dln/plain_slow,dln/bn_slow
