beta_smoothness:
  _target_: landscape.metrics.BetaSmoothness
  every: ${measure.every}
  mode: null
  batch: step
  multiples: ${measure.multiples}
  direction: ${measure.direction}
