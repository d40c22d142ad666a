# @package sizes
# Written by adopt_rates.py, from a tuning.
rates:
  vgg_plain: {own: 0.05, plain: 0.05}
  vgg_bn: {own: 0.2, plain: 0.05}
  vgg_warmup: {own: 0.1, plain: 0.05}
  vgg_standardised_init: {own: 0.05, plain: 0.05}
  vgg_stopped_mean: {own: 0.1, plain: 0.05}
  vgg_stopped_variance: {own: 0.05, plain: 0.05}
  vgg_stopped_both: {own: 0.02, plain: 0.05}
  vgg_centring: {own: 0.2, plain: 0.05}
  vgg_scaling: {own: 0.05, plain: 0.05}
  vgg_standardised_weights: {own: 0.1, plain: 0.05}
  vgg_projected: {own: 0.2, plain: 0.05}
  vgg_rms: {own: 0.05, plain: 0.05}
  vgg_dyt: {own: 0.05, plain: 0.05}
  resnet_plain: {own: 0.005, plain: 0.005}
  resnet_bn: {own: 0.5, plain: 0.005}
  resnet_scalar_0: {own: 0.5, plain: 0.005}
  resnet_scalar_1: {own: 0.01, plain: 0.005}
