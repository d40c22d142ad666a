adaptive_sharpness:
  _target_: landscape.metrics.AdaptiveSharpness
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
  radius: 0.01
  iterations: 20
  samples: 16
