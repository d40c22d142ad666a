name: group
_target_: landscape.models.group_norm
groups: null  # gcd(4, channels)
eps: 1e-5
