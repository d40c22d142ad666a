# @package _global_
# Stage 2: every arm at its own best learning rate and at its plain net's. Where the two are
# equal, it is trained once.
defaults:
  - /rates: chosen
  - override /scale: cpu
  - override /metrics: [measures]

sizes:
  rate: own  # or plain

optimizer:
  lr: ${sizes.rates.${hydra.runtime.choices.arm}.${sizes.rate}}

measure:
  direction: update  # the step really taken, with its projection or warm-up

hydra:
  sweeper:
    params:
      seed: range(5)
      arm: ${sizes.arms}
      sizes.rate: own,plain
