critical_sharpness:
  _target_: landscape.metrics.CriticalSharpness
  every: ${measure.every}
  mode: null
  batch: step
  direction: update
  tol: 0.01
