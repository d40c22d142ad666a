# @package _global_
# A pre-norm transformer with and without layer normalisation, at constant rates with no warm-up.
defaults:
  - override /model: transformer
  - override /data: text
  - override /optimizer: adam
  - override /metrics: []

sizes:
  demo: {depth: 2, width: 32, heads: 2, length: 32, batch: 16, steps: 300, seeds: 3}
  laptop: {depth: 4, width: 32, heads: 2, length: 32, batch: 16, steps: 500, seeds: 3}
  workstation:
    depth: 4
    width: 32
    heads: 2
    length: 32
    batch: 16
    steps: 1500
    seeds: 5
    grids:
      - optimizer.lr: 0.0014,0.0028,0.004,0.0056,0.008
  paper: {depth: 12, width: 256, heads: 4, length: 64, batch: 64, steps: 5000, seeds: 5}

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

test:
  every: null

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      norm: none,layer
      optimizer.lr: 0.001,0.003,0.01,0.03,0.1,0.3
