# @package _global_
# A pre-norm transformer on lines of varying length: layer normalisation, BN over the real tokens,
# and BN over the padding too.
defaults:
  - override /model: transformer
  - override /data: text
  - override /optimizer: adam
  - override /schedule: cosine
  - override /metrics:
      - batch_dependence

sizes:
  demo: {depth: 2, width: 32, heads: 2, length: 32, batch: 16, steps: 400, lr: 3e-3, seeds: 3}
  laptop: {depth: 4, width: 32, heads: 2, length: 32, batch: 16, steps: 1200, lr: 3e-3, seeds: 4}
  workstation:
    depth: 4
    width: 32
    heads: 2
    length: 32
    batch: 16
    steps: 3000
    lr: ${oc.select:.rates.${norm.name}.${model.padding},3e-3}
    rates:
      layer: {excluded: 4e-3}
      batch: {excluded: 4e-3, included: 8e-3}
    seeds: 5
    grids:
      - {schedule: stepwise, schedule.warmup: 100, test.every: "null"}
  paper: {depth: 6, width: 256, heads: 4, length: 64, batch: 16, steps: 20000, lr: 1e-3, seeds: 5}

grids: ${oc.select:sizes.${scale}.grids,null}

model:
  depth: ${sizes.${scale}.depth}
  width: ${sizes.${scale}.width}
  heads: ${sizes.${scale}.heads}

data:
  length: ${sizes.${scale}.length}

train:
  steps: ${sizes.${scale}.steps}
  batch_size: ${sizes.${scale}.batch}

optimizer:
  lr: ${sizes.${scale}.lr}

test:
  every: ${product:6,${measure.every}}

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      arm: transformer/layer,transformer/bn,transformer/bn_with_padding
