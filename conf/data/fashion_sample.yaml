# 6,000 + 1,000 Fashion-MNIST images inside the package. With a path, the same as data=images.
name: fashion_sample
_target_: landscape.data.fashion_sample
path: null
size: null  # resize every image to size × size
channels: null  # first or last, for an array whose shape does not show it
background: null  # the colour behind transparent pixels, such as white
