name: constant
_target_: landscape.training.schedules.constant
warmup: 0
