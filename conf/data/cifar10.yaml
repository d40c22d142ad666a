# CIFAR-10, downloaded to the cache unless a path is given.
name: cifar10
_target_: landscape.data.cifar10
path: null
