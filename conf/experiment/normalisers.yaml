# @package _global_
# One VGG with each normaliser, for the overview of speed, predictiveness, β and covariate shift.
defaults:
  - override /data: fashion/${scale}
  - override /metrics: [gradient_predictiveness, beta_smoothness, covariate_shift]

sizes:
  demo: {steps: 150, batch_size: 32, every: 25, seeds: 3}
  laptop: {steps: 300, batch_size: 32, every: 27, seeds: 3}
  workstation: ${.laptop}
  paper: {steps: 15000, batch_size: 128, every: 100, seeds: 5}

train:
  steps: ${sizes.${scale}.steps}
  batch_size: ${sizes.${scale}.batch_size}

optimizer:
  lr: 0.05

test:
  every: null

measure:
  every: ${sizes.${scale}.every}

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      norm: none,batch,ghost,layer,group,instance,l1,l2,linf
