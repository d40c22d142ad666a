name: two_layers
_target_: networks.two_layers
width: 32
activation: relu
