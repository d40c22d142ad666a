name: batch
_target_: landscape.models.batch_norm
momentum: 0.1
eps: 1e-5
