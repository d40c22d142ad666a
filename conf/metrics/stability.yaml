stability:
  _target_: landscape.metrics.Stability
  every: ${measure.every}
  mode: null
  batch: step
  tol: 0.01
