gradient_predictiveness:
  _target_: landscape.metrics.GradientPredictiveness
  every: ${measure.every}
  mode: null
  batch: step
  multiples: ${measure.multiples}
  direction: ${measure.direction}
