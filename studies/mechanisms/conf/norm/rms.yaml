name: rms
_target_: normalisers.RmsNorm
