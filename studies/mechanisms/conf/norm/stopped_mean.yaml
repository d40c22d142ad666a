name: stopped_mean
_target_: normalisers.PartialBatchNorm
mean_gradient: false
