variance_shift:
  _target_: landscape.metrics.VarianceShift
  every: ${measure.every}
  batch: step
