eigenvectors:
  _target_: landscape.metrics.Eigenvectors
  every: ${measure.every}
  mode: null
  batch: step
  top: 2
  vectors: false  # true stores `top` copies of the model in every row
