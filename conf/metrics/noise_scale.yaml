noise_scale:
  _target_: landscape.metrics.NoiseScale
  every: ${measure.every}
  mode: null
  samples: 16
