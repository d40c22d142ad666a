name: layer
_target_: landscape.models.layer_norm
eps: 1e-5
