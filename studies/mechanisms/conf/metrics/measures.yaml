measures:
  _target_: measurements.measures
  every: ${measure.every}
  multiples: ${measure.multiples}
  direction: ${measure.direction}
