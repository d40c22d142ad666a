# A key that is added to an existing config goes here, with the value that keeps the earlier
# behaviour. It is left out of the hash while it has that value, so finished runs stay finished.
# TARGET:KEY holds for that _target_ alone, since another's default for the key may differ.
train.tf32: false
train.clip: null
train.label_smoothing: 0
train.decay_biases_and_norms: true
data.validation: null
landscape.models.vgg:model.norm_at: before
landscape.models.vgg:model.dropout: 0
landscape.models.vgg:model.dropout_at: hidden
landscape.models.vgg:model.init_scale: 1
landscape.models.vgg:model.init: glorot
landscape.data.regression:data.targets: gaussian
landscape.models.deep_linear:model.init_scale: 1
