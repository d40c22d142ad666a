sharpness_eval:
  _target_: landscape.metrics.Sharpness
  every: ${measure.every}
  mode: eval
  batch: step
  layers: null
  tol: 0.01
  smallest: false
  top: null
