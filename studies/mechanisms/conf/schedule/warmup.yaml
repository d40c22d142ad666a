name: warmup
_target_: landscape.training.schedules.constant
warmup: ${steps_for:${train.steps},10}  # a tenth of the run
