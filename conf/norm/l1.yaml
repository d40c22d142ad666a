name: l1
_target_: landscape.models.lp_norm
p: 1
momentum: 0.1
eps: 1e-5
