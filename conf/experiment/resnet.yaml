# @package _global_
# ResNet-56 with and without skip connections and BN, and with γ = 0 on each block's last BN.
# A net that lacks either also gets a tenth of the rate, so that it does not lose by the rate alone.
defaults:
  - override /model: resnet56
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness

sizes:
  demo: {width: 4, stride: 2, steps: 150, measure_every: 50, test_every: null, seeds: 3}
  laptop: {width: 8, stride: 2, steps: 400, measure_every: 50, test_every: null, seeds: 3}
  workstation:  # a ResNet-20, with a learning rate for each arm
    width: 8
    stride: 2
    steps: 3000
    measure_every: 3000
    test_every: null
    seeds: 5
    grids:
      - model: resnet20
        data: fashion_mnist
        metrics: "[]"
        schedule: stepwise
        schedule.warmup: 100
        train.batch_size: 64
        arm: resnet20/both,resnet20/zero_gamma,resnet20/bn_only,resnet20/skips_only,resnet20/neither
  paper: {width: 16, stride: 1, steps: 60000, measure_every: 400, test_every: 2000, seeds: 5}

grids: ${oc.select:sizes.${scale}.grids,null}

model:
  width: ${sizes.${scale}.width}
  stride: ${sizes.${scale}.stride}

train:
  steps: ${sizes.${scale}.steps}
  batch_size: 32

optimizer:
  lr: 0.025  # He et al.'s 0.1 at batch 128, scaled with the batch
  momentum: 0.9
  weight_decay: 1e-4

test:
  every: ${sizes.${scale}.test_every}

measure:
  every: ${sizes.${scale}.measure_every}

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      arm: >-
        resnet/both,resnet/zero_gamma,resnet/bn_only,resnet/skips_only,resnet/neither,
        resnet/bn_only_slow,resnet/skips_only_slow,resnet/neither_slow
