# What an experiment on Fashion-MNIST reads at this scale.
defaults:
  - /data/fashion_mnist@_here_
