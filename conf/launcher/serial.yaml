# @package _global_
# One run after another, in this process.
defaults:
  - override /hydra/launcher: basic
