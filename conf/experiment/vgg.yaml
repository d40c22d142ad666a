# @package _global_
# Every VGG of Santurkar et al., and the controls. Each arm has the metrics that its figures need.
sizes:
  every_arm: >-
    vgg/plain,vgg/bn,vgg/noisy_bn,vgg/noisy_plain,vgg/l1,vgg/l2,vgg/linf,
    vgg/plain_fast,vgg/bn_fast,vgg/plain_slow,vgg/bn_slow,vgg/plain_he
  demo:
    seeds: 3
    grids: [{arm: "${sizes.every_arm}"}]
  laptop: ${.demo}
  workstation:
    seeds: 5
    grids:
      - arm: vgg/plain,vgg/bn,vgg/noisy_bn,vgg/plain_he
      - {seed: range(3), arm: "vgg/noisy_plain,vgg/plain_slow,vgg/bn_slow"}
      - {seed: range(3), arm: vgg/bn_fast}
      - {seed: range(20), arm: vgg/plain_fast}
  paper:
    seeds: 5
    grids:
      - arm: ${sizes.every_arm}
      - {seed: range(20), arm: vgg/plain_fast}

grids: ${sizes.${scale}.grids}

hydra:
  sweeper:
    params:
      seed: range(${sizes.${scale}.seeds})
