# CIFAR-100 with its fine labels, downloaded to the cache unless a path is given.
name: cifar100
_target_: landscape.data.cifar100
path: null
