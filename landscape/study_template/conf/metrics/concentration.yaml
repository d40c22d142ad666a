concentration:
  _target_: measurements.concentration
  top: 0.01
