layer_scales:
  _target_: landscape.metrics.LayerScales
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
