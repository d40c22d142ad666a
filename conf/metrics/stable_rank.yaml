stable_rank:
  _target_: landscape.metrics.StableRank
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
