# @package _global_
# A plain VGG, one with BN, and one with noise after BN.
hydra:
  sweeper:
    params:
      seed: 0,1,2
      arm: plain,bn,noisy_bn
