# Later entries win, and the command line wins over all of them.
defaults:
  - _self_
  - model: vgg11
  - norm: batch
  - noise: none
  - data: fashion_sample
  - optimizer: sgd
  - schedule: constant
  - metrics:
      - loss_landscape
      - gradient_predictiveness
      - beta_smoothness
      - covariate_shift
      - activations
  - launcher: serial
  - scale: demo
  - experiment: null
  - arm: null

seed: 0
device: auto
dtype: float32
threads: null  # null leaves it to the launcher
runs_dir: runs
tensorboard: false  # true also writes each run's numbers to its tensorboard/ folder

data:
  validation: null  # the share of the training data that is held out, to tune on

train:
  steps: ${size.steps}
  batch_size: ${size.batch_size}
  augment: false  # random crop and flip
  clip: null  # the largest norm of the whole gradient
  label_smoothing: 0
  decay_biases_and_norms: true  # whether optimizer.weight_decay reaches them too
  compile: false
  tf32: false  # true is faster on a GPU, but the probes stay in full float32
  deterministic: true  # deterministic CUDA kernels

test:
  every: ${size.test_every}

measure:
  every: ${size.measure_every}
  multiples: [0.5, 1, 2, 4]
  direction: auto  # along the real update; or gradient, along lr × gradient

checkpoint:
  every: 500

snapshots:
  every: null
