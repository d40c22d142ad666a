# 1,000 standard normal x in 10 dimensions, with the target Ax.
name: regression
_target_: landscape.data.regression
path: null
seed: 0  # draws x and A; apart from the run's seed, so that all runs share one problem
targets: gaussian  # or uniform: A from U(0, 1), drawn anew for each run's seed
