name: vgg11
_target_: landscape.models.vgg
depth: 11
width: ${size.width}
