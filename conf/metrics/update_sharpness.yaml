update_sharpness:
  _target_: landscape.metrics.UpdateSharpness
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
