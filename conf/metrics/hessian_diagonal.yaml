hessian_diagonal:
  _target_: landscape.metrics.HessianDiagonal
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
  samples: 32
