name: stepwise
_target_: landscape.training.schedules.stepwise
at: [0.5, 0.75]  # fractions of training
factor: 0.1
warmup: 0
