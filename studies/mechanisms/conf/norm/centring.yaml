name: centring
_target_: normalisers.PartialBatchNorm
scale: false
