# BN within each group of `size` examples of the batch.
name: ghost
_target_: landscape.models.ghost_norm
size: 16
momentum: 0.1
eps: 1e-5
