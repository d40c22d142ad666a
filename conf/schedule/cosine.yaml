name: cosine
_target_: landscape.training.schedules.cosine
warmup: 0
