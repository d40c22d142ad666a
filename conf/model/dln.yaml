name: dln
_target_: landscape.models.deep_linear
depth: 25
width: 10
