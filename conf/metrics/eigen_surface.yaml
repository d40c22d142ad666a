eigen_surface:
  _target_: landscape.metrics.EigenSurface
  every: ${measure.every}
  mode: null
  batch: step
  points: 21
  extent: null
