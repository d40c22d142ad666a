name: instance
_target_: landscape.models.instance_norm
eps: 1e-5
