loss_landscape:
  _target_: landscape.metrics.LossLandscape
  every: ${measure.every}
  mode: null
  batch: step
  multiples: ${measure.multiples}
  direction: ${measure.direction}
