batch_sharpness:
  _target_: landscape.metrics.BatchSharpness
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
