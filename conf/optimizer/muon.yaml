# Muon for the hidden layers' weights, and AdamW for all other parameters.
name: muon
_target_: landscape.training.muon.Muon
lr: 1e-3
weight_decay: 0.01
momentum: 0.95
nesterov: true
iterations: 5
scaling: match_rms_adamw  # so that one lr suits both; or original, with an adamw_lr
adamw_lr: null  # null is lr
betas: [0.9, 0.999]
eps: 1e-8
for_adamw: []  # patterns of further parameters' names, such as 'conv1.*'
