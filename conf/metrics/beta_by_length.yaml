# The same probe lengths m·lr at every learning rate.
beta_by_length:
  _target_: landscape.metrics.BetaSmoothness
  every: ${product:4,${measure.every}}
  mode: null
  batch: step
  multiples: ${divide:[0.001,0.003,0.01,0.03,0.05,0.1,0.2,0.4],${optimizer.lr}}
  direction: ${measure.direction}
