# The same on foggy images: half the contrast, brighter, and grainy.
shifted_mode_gap:
  _target_: landscape.metrics.ModeGap
  every: ${measure.every}
  gain: 0.5
  offset: 0.5
  noise: 0.25
