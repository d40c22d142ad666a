name: vgg11
_target_: landscape.models.vgg
depth: 11
width: ${size.width}
norm_at: before  # or after: the nonlinearity
dropout: 0
dropout_at: hidden  # between hidden layers, so before normalisers; or head: after the last
init_scale: 1
init: glorot  # or he
