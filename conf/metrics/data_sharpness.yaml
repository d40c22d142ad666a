data_sharpness:
  _target_: landscape.metrics.Sharpness
  every: ${measure.every}
  mode: null
  batch: data
  tol: 0.01
  top: null
