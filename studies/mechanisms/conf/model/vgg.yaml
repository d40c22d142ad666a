name: VGG-${.depth}
_target_: networks.vgg
depth: 11
width: ${size.width}
convolutions: plain  # or standardised_init, standardised_weights
