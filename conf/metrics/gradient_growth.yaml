gradient_growth:
  _target_: landscape.metrics.GradientGrowth
  every: ${measure.every}
  mode: null
  batch: step
  layers: null
