batch_dependence:
  _target_: landscape.metrics.BatchDependence
  every: ${measure.every}
  mode: null
  batch: step
