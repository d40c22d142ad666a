sharpness:
  _target_: landscape.metrics.Sharpness
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
  tol: 0.01
  smallest: false
  top: null
