rescaling:
  _target_: landscape.metrics.Rescaling
  every: ${measure.every}
  mode: train
  batch: step
  factor: 4
  tol: 0.01
