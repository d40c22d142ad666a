name: stopped_variance
_target_: normalisers.PartialBatchNorm
variance_gradient: false
