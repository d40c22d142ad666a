gauss_newton_sharpness:
  _target_: landscape.metrics.Sharpness
  every: ${measure.every}
  mode: null
  batch: step
  matrix: gauss_newton
  tol: 0.01
  top: null
