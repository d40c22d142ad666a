name: projected
_target_: projected_sgd.ProjectedSGD
lr: 0.1
