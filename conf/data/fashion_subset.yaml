# The first training images of the bundled sample, with the squared error from one-hot labels.
name: fashion_subset
_target_: landscape.data.catalogue.fashion_subset
path: null
examples: 512
size: 8  # resize every image to size × size
