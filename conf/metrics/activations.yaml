activations:
  _target_: landscape.metrics.ActivationStats
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
  bins: 64
  per_channel: true
