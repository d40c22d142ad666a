name: vgg16
_target_: landscape.models.vgg
depth: 16
width: ${size.width}
