# @package _global_
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: -1  # one process per GPU, or per core if there is none
    batch_size: "1"
