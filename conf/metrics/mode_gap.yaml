mode_gap:
  _target_: landscape.metrics.ModeGap
  every: ${measure.every}
  gain: 1
  offset: 0
  noise: 0
