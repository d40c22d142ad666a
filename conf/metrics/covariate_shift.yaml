covariate_shift:
  _target_: landscape.metrics.CovariateShift
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
