name: dln
_target_: landscape.models.deep_linear
depth: 25
width: 10
init_scale: 1
