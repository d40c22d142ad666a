# @package _global_
# Every VGG of Santurkar et al., and the controls. Each arm has the metrics that its figures need.
sizes:
  demo: {seeds: 3}
  laptop: {seeds: 3}
  paper: {seeds: 5}

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
      arm: >-
        vgg/plain,vgg/bn,vgg/noisy_bn,vgg/noisy_plain,vgg/l1,vgg/l2,vgg/linf,
        vgg/plain_fast,vgg/bn_fast,vgg/plain_slow,vgg/bn_slow
