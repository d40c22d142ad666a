name: linf
_target_: landscape.models.lp_norm
p: inf
momentum: 0.1
eps: 1e-5
