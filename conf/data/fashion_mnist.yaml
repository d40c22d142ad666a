# Fashion-MNIST, downloaded to the cache unless a path is given.
name: fashion_mnist
_target_: landscape.data.fashion_mnist
path: null
