expected_batch_sharpness:
  _target_: landscape.metrics.ExpectedBatchSharpness
  every: ${measure.every}
  mode: null
  samples: 16
