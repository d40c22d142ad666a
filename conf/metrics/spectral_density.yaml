spectral_density:
  _target_: landscape.metrics.SpectralDensity
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
  nodes: 48
  samples: 2
