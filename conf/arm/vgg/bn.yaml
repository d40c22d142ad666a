# @package _global_
defaults:
  - override /norm: batch
  - override /metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness
      - covariate_shift
      - activations
      - beta_by_length
      - predictiveness_by_length
      - sharpness
      - sharpness_eval
      - rescaling

metrics:
  sharpness:
    every: ${product:5,${measure.every}}
  sharpness_eval:
    every: ${product:5,${measure.every}}
  rescaling:
    every: ${last_step:${train.steps}}
  activations:
    every: ${oc.select:size.activations.every,${measure.every}}
    per_channel: ${oc.select:size.activations.channels,true}
