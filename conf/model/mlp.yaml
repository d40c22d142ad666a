name: mlp
_target_: landscape.models.mlp
depth: 3  # hidden layers
width: 100
activation: relu  # or sigmoid, tanh
norm_at: before  # or after: the nonlinearity
dropout: 0
dropout_at: hidden  # between hidden layers, so before normalisers; or head: after the last
init_scale: 1
