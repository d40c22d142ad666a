name: l2
_target_: landscape.models.lp_norm
p: 2
momentum: 0.1
eps: 1e-5
