name: scaling
_target_: normalisers.PartialBatchNorm
centre: false
