angular_update:
  _target_: landscape.metrics.AngularUpdate
  every: ${measure.every}
  layers: null
