name: stopped_both
_target_: normalisers.PartialBatchNorm
mean_gradient: false
variance_gradient: false
