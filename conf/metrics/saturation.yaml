saturation:
  _target_: landscape.metrics.Saturation
  every: ${measure.every}
  mode: null
  batch: step
  slope: 0.1  # of the nonlinearity's steepest
