# The same probe lengths m·lr at every learning rate.
predictiveness_by_length:
  _target_: landscape.metrics.GradientPredictiveness
  every: ${product:4,${measure.every}}
  mode: null
  batch: step
  multiples: ${divide:[0.001,0.003,0.01,0.03,0.05,0.1,0.2,0.4],${optimizer.lr}}
  direction: ${measure.direction}
