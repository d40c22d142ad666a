invariant_sharpness:
  _target_: landscape.metrics.InvariantSharpness
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
  tol: 0.01
