# Your own labelled images: class folders, an .npz, IDX or CIFAR files, packed or not.
name: images
_target_: landscape.data.images
path: ???
size: null  # resize every image to size × size
channels: null  # first or last, for an array whose shape does not show it
background: null  # the colour behind transparent pixels, such as white
