hessian_trace:
  _target_: landscape.metrics.HessianTrace
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
  samples: 32
