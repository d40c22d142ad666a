# @package _global_
# What both stages share.
defaults:
  - override /data: cifar10

scale: cpu
threads: 1
size: {width: 8, steps: 1500, batch_size: 64, measure_every: 75, test_every: null}
sizes:
  arms: >-
    vgg_plain,vgg_bn,vgg_warmup,vgg_standardised_init,vgg_stopped_mean,vgg_stopped_variance,
    vgg_stopped_both,vgg_centring,vgg_scaling,vgg_standardised_weights,vgg_projected,vgg_rms,
    vgg_dyt,resnet_plain,resnet_bn,resnet_scalar_0,resnet_scalar_1
