name: dyt
_target_: normalisers.DynamicTanh
alpha: 0.5
